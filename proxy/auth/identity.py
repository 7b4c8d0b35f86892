"""Who is asking: the key, or open mode, and then the user, app and scope."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from prompt_layers.caller import DEFAULT_APP, DEFAULT_USER, Authority, Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, Invalid, StoreUnavailable, Unauthorized
from prompt_layers.operations.account import keys
from prompt_layers.records import KEY_PREFIX, AccessKey, Owner
from prompt_layers.store.keys import digest
from proxy.loopback import is_loopback
from proxy.wire.headers import bearer_of, by_name

_FORWARDED = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"}


@dataclass(frozen=True, slots=True)
class Access:
    """What a request's key allows."""

    authority: Authority
    key_id: str
    app: str | None = None
    user: str | None = None
    scope: str = ""

    @classmethod
    def of(cls, key: AccessKey) -> "Access":
        return cls("app" if key.user is None else "user", key.id, key.app, key.user, key.scope)


OPEN = Access("admin", "open")
ADMIN = Access("admin", "admin")


@dataclass(frozen=True, slots=True)
class Identity:
    caller: Caller | None
    """None if an app's key names no user: chat then runs without memory."""
    app: str
    bearer: str | None
    """The client's own token, where it may go upstream."""


class Gate:
    """Decides between open mode and keys. Once it has asked for a key, it always does."""

    def __init__(self, context: MemoryContext) -> None:
        config = context.config
        self._store = context.store
        self.keys = keys.KeyChecker(context)
        # If Redis is down when a proxy starts, only this file can tell it that the store is not an open one.
        self._marker = config.data_dir / f"has-keys-{digest(12, config.redis_url or '')}"
        self._closed = config.api_key is not None or not is_loopback(config.host)
        self._had_marker = self._marker.exists()

    async def is_open(self) -> bool:
        if self._closed:
            return False
        if not self._store.is_ready():
            with contextlib.suppress(StoreUnavailable):
                await self._store.ready(chat=True)
        if self._store.had_keys is None and self._had_marker:
            raise StoreUnavailable("Redis is down, so no key can be checked.")
        if self._store.had_keys:
            self._closed = True
            with contextlib.suppress(OSError):
                self._marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._marker.touch()
        return not self._closed

    async def check(self, secret: str) -> Access:
        if self.keys.is_admin(secret):
            return ADMIN
        if secret.startswith(KEY_PREFIX) and (key := await self.keys.check(keys.hashed(secret))):
            return Access.of(key)
        raise Unauthorized("This key is not known." if secret else "A key is needed: send it as a bearer token.")

    async def admit(self, headers: Mapping[str, str], secret: str) -> Access:
        # A key of ours is always checked: it may have been made a moment ago, and it must never go upstream.
        if secret.startswith(KEY_PREFIX) or not await self.is_open():
            return await self.check(secret)
        require_local(headers)
        return OPEN


def require_local(headers: Mapping[str, str]) -> None:
    """Otherwise any web site could reach an open proxy through its visitor's browser."""
    if not _is_local(headers.get("host", ""), headers.get("origin")) or not _FORWARDED.isdisjoint(headers):
        raise Forbidden("Without a key, Memstrata answers only this machine. Set MEMSTRATA_API_KEY to serve others.")


def _is_local(host: str, origin: str | None) -> bool:
    try:
        # Another port of this machine is another site.
        return is_loopback(urlsplit(f"//{host}").hostname) and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False


def header(headers: Mapping[str, str], name: str) -> str | None:
    """None if it is absent, empty, or a placeholder that the client left unfilled."""
    value = headers.get(name)
    if not value or (value.startswith("{{") and value.endswith("}}")):
        return None
    if not value.isascii():
        # Servers read headers as Latin-1; the same id in a body is UTF-8.
        with contextlib.suppress(UnicodeError):
            return value.encode("latin-1").decode()
    return value


def caller_for(access: Access, user: str | None, app: str | None, scope: str | None) -> Caller | None:
    """For the user, app and scope that a request names, if its key allows them."""
    for what, bound, named in (("user", access.user, user), ("app", access.app, app), ("scope", access.scope, scope)):
        if bound and named is not None and named != bound:
            raise Forbidden(f"This key is bound to another {what}.")
    user = access.user or user
    if user is None and access.authority == "app":
        return None
    owner = Owner(access.app or app or DEFAULT_APP, user or DEFAULT_USER)
    return Caller(owner, access.scope or scope or "", access.authority, bool(access.scope), access.key_id)


def _named_caller(headers: Mapping[str, str], access: Access, body: Mapping[str, object]) -> Caller | None:
    user = header(headers, "x-memory-user")
    if user is None and access.user is None:
        user = header(headers, "x-openwebui-user-id") or _field(body, "safety_identifier") or _field(body, "user")
    return caller_for(access, user, header(headers, "x-memory-app"), header(headers, "x-memory-scope"))


def owner_in_headers(access: Access, headers: Mapping[str, str]) -> Owner | None:
    """None if it takes the body to tell who the user is."""
    is_named = access.user or header(headers, "x-memory-user") or header(headers, "x-openwebui-user-id")
    caller = _named_caller(headers, access, {}) if is_named else None
    return caller.owner if caller else None


def _field(body: Mapping[str, object], name: str) -> str | None:
    value = body.get(name)
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    raise Invalid(f"`{name}` must be a string.")


async def authenticate(request: HTTPConnection) -> Access:
    gate: Gate = request.app.state.services.gate
    headers = by_name(request.scope["headers"])
    return await gate.admit(headers, bearer_of(headers))


async def identify_chat(request: HTTPConnection, body: Mapping[str, object]) -> Identity:
    headers = by_name(request.scope["headers"])
    return identity_of(await authenticate(request), bearer_of(headers), headers, body)


def identity_of(access: Access, secret: str, headers: Mapping[str, str], body: Mapping[str, object]) -> Identity:
    caller = _named_caller(headers, access, body)
    bearer = (secret or None) if access is OPEN else None
    return Identity(caller, caller.owner.app if caller else access.app or DEFAULT_APP, bearer)


async def identify(request: HTTPConnection, body: Mapping[str, object] | None = None) -> Caller:
    caller = (await identify_chat(request, body or {})).caller
    if caller is None:
        raise Invalid("An app's key must name a user: send X-Memory-User.")
    return caller


async def identify_app(request: HTTPConnection) -> Caller:
    """For a route that acts on many users of an app, and so needs to name none."""
    access = await authenticate(request)
    headers = by_name(request.scope["headers"])
    caller = caller_for(
        access, access.user or DEFAULT_USER, header(headers, "x-memory-app"), header(headers, "x-memory-scope")
    )
    assert caller is not None
    return caller
