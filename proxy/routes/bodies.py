"""What the memory routes take."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    WithJsonSchema,
    model_validator,
)

from prompt_layers import limits
from prompt_layers.errors import TooLarge
from prompt_layers.language.words import storable
from prompt_layers.records import FactKind, Source

_LAST_SECOND = 253_402_300_799
"""Of the year 9999."""
IDENTITY_FIELDS = ("user", "safety_identifier")
"""Any body may name its user."""


def parse_time(value: object, *, whole_day: bool = False) -> float:
    """Seconds since the epoch. A bare date stands for its start, or with `whole_day`, for its end."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _LAST_SECOND:
        return float(value)
    try:
        if not isinstance(value, str):
            raise ValueError
        text = value.strip().upper()
        if len(text) <= len("2025-01-31"):
            parsed = datetime.combine(date.fromisoformat(text), time.max if whole_day else time.min)
        else:
            parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be a time in ISO 8601, such as 2025-01-31 or 2025-01-31T09:30:00Z") from None
    return min(max((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp(), 0), _LAST_SECOND)


def _mended(value: object) -> object:
    return storable(value) if isinstance(value, str) else value


def _named(value: object) -> object:
    """Other systems' ids are often numbers."""
    return str(value) if type(value) is int and abs(value) < 2**128 else value


def _text_of(content: object) -> object:
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) and part.get("type") in _TEXT else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return "" if content is None else _mended(content)


def _at_most(most: int, what: str) -> BeforeValidator:
    """Refuses before any item is looked at."""

    def check(items: object) -> object:
        if isinstance(items, list) and len(items) > most:
            raise TooLarge(f"A request may hold {most:,} {what} at most; this one has {len(items):,}.")
        return items

    return BeforeValidator(check)


_TEXT = ("text", "input_text", "output_text", None)
_ISO = WithJsonSchema({"type": "string", "format": "date-time", "description": "Or a date. UTC unless it says."})
_PARTS = {"type": "array", "items": {"type": "object"}}

Text = Annotated[str, BeforeValidator(_mended)]
Id = Annotated[str, Field(min_length=1, max_length=limits.ID_CHARS), BeforeValidator(_named)]
Time = Annotated[float, BeforeValidator(lambda value: parse_time(value)), _ISO]
End = Annotated[float, BeforeValidator(lambda value: parse_time(value, whole_day=True)), _ISO]
Content = Annotated[
    str, BeforeValidator(_text_of), WithJsonSchema({"anyOf": [{"type": "string"}, _PARTS, {"type": "null"}]})
]


class _Exact(BaseModel):
    """For a body in which a misspelt field must not pass for an absent one."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_identity(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        return {name: value for name, value in body.items() if name not in IDENTITY_FIELDS}


class NewFact(_Exact):
    text: Text = Field(description=f"At most {limits.FACT_CHARS} characters.")
    source: Source = "user"
    kind: FactKind | None = Field(None, description="By default, read from the wording.")
    key: Id | None = Field(None, description="Names a thing that has one value at a time, such as `home_city`.")
    expires_at: Time | None = None
    replace: StrictBool = Field(False, description="Supersede a fact that it contradicts, rather than answer 409.")
    team: Id | None = Field(None, description="Save it for this team, all of whose members then see it.")


class FactEdit(BaseModel):
    text: Text | None = None
    expires_at: Time | None = Field(None, description="Null removes the expiry.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and "expires_at" not in self.model_fields_set:
            raise ValueError("give `text`, `expires_at` or both")
        return self


class SyncRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: Id | None = None
    team: Id | None = Field(None, description="In place of `user`: one record for all members.")
    key: Id
    text: Text | None = Field(description="Null deletes.")
    as_of: Time

    @model_validator(mode="after")
    def _has_one_owner(self) -> Self:
        if (self.user is None) == (self.team is None):
            raise ValueError("give either `user` or `team`")
        return self


class Sync(_Exact):
    """The list may also be sent bare."""

    facts: Annotated[list[SyncRecord], _at_most(limits.SYNC_RECORDS, "records")] = Field(
        validation_alias=AliasChoices("facts", "records", "data", "items")
    )

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, body: Any) -> Any:
        return {"facts": body} if isinstance(body, list) else body


class Forget(_Exact):
    text: Text
    dry_run: StrictBool = False


class PastMessage(BaseModel):
    id: Id | None = None
    role: Literal["user", "assistant", "system", "developer", "tool", "function"] = Field(
        description="Only the user's and the assistant's text is stored."
    )
    content: Content = ""
    created_at: Time | None = None


class PastConversation(_Exact):
    id: Id | None = None
    title: Text | None = None
    created_at: Time | None = None
    messages: Annotated[list[PastMessage], _at_most(limits.CONVERSATION_MESSAGES, "messages")]


class ChatMessage(BaseModel):
    """As in Chat Completions."""

    model_config = ConfigDict(extra="allow")

    id: Id | None = None
    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: Any = None


class ContextRequest(_Exact):
    messages: Annotated[list[ChatMessage], _at_most(limits.CONVERSATION_MESSAGES, "messages")] = Field(min_length=1)
    model: str | None = Field(None, description="Its window sets the layers' size, and its row may limit the mode.")


class NewMessages(ContextRequest):
    messages: Annotated[list[ChatMessage], _at_most(limits.APPENDED_MESSAGES, "messages")] = Field(min_length=1)


class Search(_Exact):
    query: Text
    limit: int = Field(10, ge=1, le=limits.PAGE_ITEMS)
    since: Time | None = None
    until: End | None = Field(None, description="A date includes its whole day.")


class SettingsEdit(_Exact):
    saved_memory: StrictBool | None = None
    chat_history: StrictBool | None = None
    infer: StrictBool | None = None
    allow_sensitive: StrictBool | None = None


class NewLink(_Exact):
    hours: float = Field(default=24, gt=0, le=limits.LINK_HOURS, description="How long it works.")
