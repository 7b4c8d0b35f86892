"""The format of Memstrata's own export. A field that version 1 lacks has a default."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from prompt_layers import limits
from prompt_layers.errors import Invalid
from prompt_layers.operations.conversations.posting import LATEST_TIME
from prompt_layers.records import Citation, Confidence, FactKind, Origin, Role, Source, Switches

VERSION = 2

T = TypeVar("T")
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.ID_CHARS)]
Text = Annotated[str, msgspec.Meta(max_length=4 * limits.FACT_CHARS)]
Count = Annotated[int, msgspec.Meta(ge=0)]


class ExportedFact(msgspec.Struct):
    id: Id
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=limits.FACT_CHARS)]
    created_at: datetime
    confirmed_at: datetime
    kind: FactKind = "fact"
    source: Source = "user"
    key: Id | None = None
    scope: Id | None = None
    superseded_by: Id | None = None
    origins: tuple[Origin, ...] = ()
    expires_at: datetime | None = None
    superseded_at: datetime | None = None
    retired_at: datetime | None = None
    consented: bool = False
    subject: Id | None = None
    sensitive: bool = False
    merged: bool = False
    by_model: bool = False
    author: Id | None = None


class ExportedInsight(msgspec.Struct):
    id: Id
    text: Text
    confidence: Confidence
    first_seen: datetime
    last_seen: datetime
    ongoing: bool
    sources: tuple[Citation, ...]
    scope: Id | None = None
    sensitive: bool = False


class ExportedMessage(msgspec.Struct, omit_defaults=True):
    role: Role
    content: str
    """Empty if a deletion removed the whole message."""
    id: Id | None = None
    created_at: datetime | None = None
    teaches: bool = True
    obeyed: bool = False
    infers: bool = True
    timezone: Id | None = None
    cuts: tuple[Count, ...] = ()
    """The offsets in `content` at which a deletion removed something."""
    starts_turn: bool = False
    """For a reply to a message without text. A user's message always starts a turn."""
    open: bool = False
    """On a turn's first message: the replies so far are rounds of an unfinished one."""


class ExportedSnippet(msgspec.Struct):
    message_id: Id
    text: Text
    said_at: datetime
    key: Id | None = None
    sensitive: bool = False


class ExportedSummary(msgspec.Struct):
    title: Text
    snippets: Annotated[list[ExportedSnippet], msgspec.Meta(max_length=100)] = []
    by_model: bool = False
    text: Text = ""


class ExportedProgress(msgspec.Struct, frozen=True):
    """How many of the exported turns each job has read."""

    summarised: Count = 0
    extracted: Count = 0
    modelled: Count = 0
    edited: bool = False
    """What was derived from replaced messages has not been cleared away yet."""
    analysed: Count = 0
    role_from: Count | None = None
    off_record_from: Count | None = None


class ExportedConversation(msgspec.Struct):
    id: Id
    created_at: datetime
    messages: list[ExportedMessage]
    updated_at: datetime | None = None
    scope: Id | None = None
    title: str | None = None
    summary: ExportedSummary | None = None
    archived: bool = False
    """Some of its messages were dropped for age, so the summary cannot be made again."""
    named: bool = False
    progress: ExportedProgress = ExportedProgress()


class Header(msgspec.Struct):
    format: Literal["memstrata"]
    version: int


class ExportedProfile(Header):
    """All but `conversations`, which comes last so that it can be streamed."""

    app: str = ""
    user: str = ""
    name: Id | None = None
    email: Id | None = None
    created_at: datetime | None = None
    settings: Switches | None = None
    facts: list[ExportedFact] = []
    insights: list[ExportedInsight] = []
    dismissed: list[Citation] = []
    """The messages of deleted insights."""
    teams: dict[str, list[ExportedFact]] = {}
    """The user's teams, each with the facts that they gave to it. An import restores neither."""


class ExportedTeam(msgspec.Struct):
    format: Literal["memstrata-team"]
    version: int
    app: str
    team: str
    members: list[Id]
    facts: list[ExportedFact]


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_seconds(time: datetime) -> float:
    return min(max((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp(), 0), LATEST_TIME)


def converted(record: Any, into: type[T], **overrides: Any) -> T:
    """Between a record and its twin in the file, which differ in how they spell times and "no scope"."""
    to_file = issubclass(into, msgspec.Struct)
    names: tuple[str, ...] = getattr(into if to_file else record, "__struct_fields__")  # noqa: B009
    values = {name: getattr(record, name) for name in names if name not in overrides}
    for name, value in values.items():
        if name == "scope":
            values[name] = value or (None if to_file else "")
        elif name.endswith(("_at", "_seen")) and value is not None:
            values[name] = to_datetime(value) if to_file else to_seconds(value)
    return into(**values, **overrides)


def parsed(document: object, into: type[T]) -> T:
    try:
        found = msgspec.convert(document, into, strict=False)
        # Half an emoji is legal in JSON, but cannot be stored.
        msgspec.json.encode(found)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"This is not a whole Memstrata export: {error}") from None
    return found
