"""What is stored about a user.

Times are seconds since the epoch. A scope of "" means unscoped. These classes are written to Redis by
field name, so a renamed field, or a new one without a default, changes the store's format.
"""

from dataclasses import dataclass
from typing import Literal

Role = Literal["user", "assistant"]
Source = Literal["system", "user", "inferred"]
FactKind = Literal["fact", "instruction"]
FactStatus = Literal["active", "superseded", "retired", "expired"]
Confidence = Literal["high", "medium", "low"]

RANK: dict[Source, int] = {"inferred": 0, "user": 1, "system": 2}
EVERYONE = "everyone"
"""The team of all of an app's users."""
KEY_PREFIX = "msk-"
"""Of the secret of each `AccessKey`."""

Trace = frozenset[str]
"""Terms that together betray a thing: a text that holds all of them is about it."""


@dataclass(frozen=True, slots=True)
class Owner:
    """Whose memory it is."""

    app: str
    user: str
    """The user's id, or the team's name."""
    is_team: bool = False


@dataclass(frozen=True, slots=True)
class Switches:
    """The user's own settings. Off means neither used nor gathered."""

    saved_memory: bool = True
    chat_history: bool = True
    infer: bool = True
    allow_sensitive: bool = False


USUAL_SWITCHES = Switches()


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    role: Role
    text: str
    created_at: float
    cuts: tuple[int, ...] = ()
    """The offsets in `text` at which a deletion removed something."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A user's message and the replies to it.

    A deleted turn keeps its place, without messages, so that a client's history still lines up with ours.
    """

    messages: tuple[Message, ...]
    teaches: bool = True
    """False if no fact may be drawn from it: role play, or said while saved memory was off."""
    obeyed: bool = False
    """Its "remember" was carried out when it was said, so the workers must not do so again."""
    infers: bool = True
    """False if it was said while inference was off."""
    timezone: str | None = None
    removed: tuple[Message, ...] = ()
    """The messages that a deletion took whole, without their text. Only a transcript shows them."""


@dataclass(frozen=True, slots=True)
class Snippet:
    """A few of the user's words, from one message."""

    message_id: str
    text: str
    said_at: float
    key: str | None = None
    """The fact key that these words state a value for, so that a newer value can hide them."""
    sensitive: bool = False
    """The classifier took it for sensitive. It was stored while that was allowed."""


@dataclass(frozen=True, slots=True)
class Summary:
    title: str
    snippets: tuple[Snippet, ...] = ()
    by_model: bool = False
    text: str = ""
    """A sentence or two by the worker model."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How many of a conversation's turns each job has read. An edit of the tail moves these back."""

    summarised: int = 0
    extracted: int = 0
    modelled: int = 0
    model_failures: int = 0
    edits: int = 0
    """The conversation's `edits` when what was derived from replaced messages was last cleared away."""
    analysed: int = 0
    """Read for guesses. `extracted` counts those that were read for commands."""
    role_from: int | None = None
    """The turn in which the user took up a role. Nothing is guessed from it on."""
    off_record_from: int | None = None
    """The first turn that was off the record. Any later reply may repeat it, so none is quoted or summarised."""

    def may_show_reply(self, position: int) -> bool:
        return self.off_record_from is None or position < self.off_record_from


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation without its turns."""

    ref: str
    """Its name in the store: a hash of scope and id, as ids are the client's and may repeat across scopes."""
    id: str
    scope: str
    created_at: float
    updated_at: float
    title: str | None = None
    """The title that came with it, if any. `summary.title` is the one to show to a model."""
    summary: Summary | None = None
    revision: int = 0
    """Rises with every change of its turns."""
    edits: int = 0
    """Rises when turns are replaced or removed, but not when they are only added to."""
    turns: int = 0
    progress: Progress = Progress()
    embedder: str | None = None
    archived: int = 0
    """The text of this many leading turns was dropped for age; the summary stands for them."""
    named: bool = False
    """A client has sent its id, so no request without one continues it."""
    live_from: int | None = None
    """The turns from this position on were answered through the proxy. Those before it came as history."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a fact came from: a quote in a message, or the key that wrote it."""

    conversation_id: str | None = None
    message_id: str | None = None
    quote: str | None = None
    key: str | None = None


@dataclass(frozen=True, slots=True)
class Fact:
    id: str
    text: str
    kind: FactKind = "fact"
    source: Source = "user"
    key: str | None = None
    scope: str = ""
    superseded_by: str | None = None
    origins: tuple[Origin, ...] = ()
    created_at: float = 0
    confirmed_at: float = 0
    """When it was last said. Of two contradicting facts of one rank, the one said later wins."""
    expires_at: float | None = None
    superseded_at: float | None = None
    retired_at: float | None = None
    """When it was declared no longer true, with nothing in its place."""
    consented: bool = False
    """It is sensitive, and the user said yes to saving it. It is used whatever `allow_sensitive` says."""
    subject: str | None = None
    """One of `language/subjects.py`, once a worker has labelled it."""
    sensitive: bool = False
    """The classifier took it for sensitive. It was saved while that was allowed, or on request."""
    merged: bool = False
    """The fact that superseded it says the same, so its words are not outdated."""
    by_model: bool = False
    """A guess in the worker model's words, which make more sense alone than a clause cut from a message."""
    author: str | None = None
    """The user who gave it to a team."""

    def status(self, now: float) -> FactStatus:
        if self.superseded_by is not None:
            return "superseded"
        if self.retired_at is not None:
            return "retired"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"


@dataclass(frozen=True, slots=True)
class Citation:
    conversation_id: str
    message_id: str


@dataclass(frozen=True, slots=True)
class Insight:
    id: str
    text: str
    scope: str
    confidence: Confidence
    first_seen: float
    last_seen: float
    ongoing: bool
    sources: tuple[Citation, ...]
    sensitive: bool = False
    """It rests on words that the classifier took for sensitive. It was made while that was allowed."""


@dataclass(frozen=True, slots=True)
class Usage:
    """How a user has used the service, in the scopes that a request sees."""

    days: frozenset[int] = frozenset()
    """Recent days with a message, counted from the epoch in UTC."""
    conversations: int = 0
    turns: int = 0
    models: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class AccessKey:
    """A key as it is kept: without its secret."""

    id: str
    app: str
    user: str | None
    scope: str
    created_at: float


@dataclass(frozen=True, slots=True)
class Wording:
    """One way to state a fact, in a form that can be compared even when its parts are hashed."""

    signature: str
    length: int
    """The number of words in the signature. 0 if it is a key with its value."""
    anchors: tuple[str, ...]
    """Terms that every sentence with this signature holds."""


@dataclass(frozen=True, slots=True)
class Tombstone:
    """A deleted topic or fact, as keyed hashes: enough to know it again, not to read it."""

    hashes: tuple[str, ...]
    """The terms that name a topic when they stand together. Empty for a fact."""
    scope: str
    at: float
    wordings: tuple[Wording, ...] = ()
    names: tuple[tuple[str, ...], ...] = ()
    """The terms of each name or identifier that the fact gave."""
    other_scopes: bool = True
    """An unscoped tombstone holds in every scope, unless this is false."""
    with_conversation: bool = False
    """The fact went only because its conversation did, so other conversations may go on stating it."""
    pending: bool = False
    """The deletion is still under way."""
    spared: tuple[str, ...] = ()
    """The sentences that the user chose to keep."""


@dataclass(frozen=True, slots=True)
class Offer:
    """A deletion, or the saving of something sensitive or for a team, that waits for the user's yes."""

    action: Literal["forget", "remember"]
    text: str
    """What to forget, or the fact as it was said."""
    origin: Origin
    """The message that asked for it."""
    subjects: tuple[str, ...] = ()
    """The texts of the facts that would go, by which a reply may name the thing too."""
    kind: FactKind = "fact"
    fact_ids: tuple[str, ...] = ()
    """The facts that would go although `text` only means them, and does not name them."""
    team: str | None = None
    """The team for which the fact would be saved."""


@dataclass(frozen=True, slots=True)
class PendingOffers:
    """The offers of one turn."""

    offers: tuple[Offer, ...]
    scope: str
    said: str
    """The keyed hash of the user's message."""
    asked: tuple[bool, ...]
    """For each offer, whether the reply asked about it."""
    at: float


@dataclass(frozen=True, slots=True)
class Account:
    """A user's header in the store, read before any change and used to guard it."""

    owner: Owner
    switches: Switches
    generation: str = ""
    """Changes with every deletion. Work that read another generation must not be written."""
    revision: int = 0
    """Rises with every change of facts, insights, settings or tombstones."""
    sequence: int = 0
    """Rises with every change of a conversation, its summary and vectors included."""
    created_at: float | None = None
    """None for a user of whom nothing is stored."""
    name: str | None = None
    email: str | None = None
    insights_at: float | None = None
    tombstones: tuple[Tombstone, ...] = ()
    erasure: str = ""
    """Names the latest erasure of this user, if there was one. Work that began before it must not be written."""
    epoch: int = 0
    """Layers that were frozen in an earlier epoch are rebuilt."""
    was_lax: bool = False
    """Something was stored while sensitive things were allowed."""
