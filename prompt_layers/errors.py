"""The errors that operations raise. Each message is fit to show to whoever asked."""

from collections.abc import Sequence
from typing import ClassVar


class MemstrataError(Exception):
    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"


class BadConfig(MemstrataError):
    code = "bad_config"


class Invalid(MemstrataError):
    status, code = 400, "invalid_request"


class Unauthorized(MemstrataError):
    status, code = 401, "invalid_api_key"


class Forbidden(MemstrataError):
    status, code = 403, "forbidden"


class NotFound(MemstrataError):
    status, code = 404, "not_found"


class FactConflict(MemstrataError):
    status, code = 409, "fact_conflict"


class Contradiction(FactConflict):
    """Another fact is in the way."""

    def __init__(self, message: str, rivals: Sequence[str], reason: str) -> None:
        super().__init__(message)
        self.rivals = rivals
        """Their texts."""
        self.reason = reason
        """"author", or that of a `conflicts.Refuse`. For "conflict", asking to replace them succeeds."""


class FactChanged(FactConflict):
    """The fact is no longer the one that the change was meant for."""


class UserErased(MemstrataError):
    """The user was erased while a post, an import or a merge was under way."""

    status, code = 409, "user_erased"


class TooLarge(MemstrataError):
    status, code = 413, "too_large"


class FactRefused(MemstrataError):
    status, code = 422, "fact_refused"


class RateLimited(MemstrataError):
    status, code = 429, "rate_limit_exceeded"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds."""


class StoreUnavailable(MemstrataError):
    """Redis is down, slow, full, loading or read-only."""

    status, code = 503, "store_unavailable"


class NewerFormat(StoreUnavailable):
    """The store was written by a later release."""

    code = "newer_store_format"


class Stale(MemstrataError):
    """What a change was based on has changed since it was read. Nothing was written: read again."""

    status, code = 503, "busy"


class EmbedderUnavailable(MemstrataError):
    """The model is missing, or its server does not answer. Trying again later may help."""

    status = 503
    code = "embedder_unavailable"
