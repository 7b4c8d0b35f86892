"""The inner form of a request and of its prompt, whichever API it came through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from prompt_layers.caller import Mode

LayerName = Literal[
    "system",
    "developer",
    "session_metadata",
    "team_memory",
    "user_memory",
    "user_insights",
    "recent_conversations",
    "related_history",
    "earlier_in_this_conversation",
    "current_session",
    "latest_message",
]


class Item(NamedTuple):
    """One message after the client's leading instructions."""

    role: str
    """"user", "assistant", or any other, which is counted and never stored."""
    text: str
    """All of its text, as it goes upstream."""
    words: str | None
    """What is stored of it: the user's part without a client's wrapper, or the assistant's reply.

    None for a message that is neither, such as a tool's result in the user's role. Only a user's
    message with words (which may be "", for an image alone) starts a turn.
    """
    extra_tokens: int = 0
    """An estimate for images and other parts that are not text."""


@dataclass(frozen=True, slots=True)
class Client:
    """What the request's headers say about where it comes from."""

    user_agent: str = ""
    accept_language: str = ""
    timezone: str | None = None
    plan: str | None = None
    name: str | None = None
    email: str | None = None


@dataclass(frozen=True, slots=True)
class Appended:
    """The caller's ids, if any, for a turn that it reports."""

    said_id: str | None = None
    reply_id: str | None = None


@dataclass(frozen=True, slots=True)
class ChatRequest:
    model: str
    instructions: str
    """The text of the client's leading system and developer messages."""
    items: Sequence[Item]
    mode: Mode = "on"
    client: Client = Client()
    conversation_id: str | None = None
    reply_tokens: int | None = None
    """The client's limit on the reply, if it set one."""
    tools_text: str = ""
    """The JSON of all tools and schemas that go with it, which take up room as well."""
    resumes_at: int | None = None
    """The history is held by the upstream, and `items` follow this many turns of `conversation_id`.

    Nothing is truncated then. Items without a user's message continue the last of those turns.
    """
    follows: int | None = None
    """`conversation_id` is not the client's, but that of a response which it named, with this many turns."""
    resends_all: bool = False
    """The client is known to send its whole history, so a lone message under a known id is an edit."""
    abridged: bool = False
    """The client has put a summary in the place of older turns, which must then stay in the store."""
    teaches: bool = True
    """False for role play."""
    appended: Appended | None = None
    """Set if the last exchange goes at the end of `conversation_id`, and the items before it are only its context."""


@dataclass(frozen=True, slots=True)
class LeftOut:
    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Prompt:
    """How to change a request on its way upstream. `Prompt()` changes nothing."""

    system: str = ""
    """Layer 0, which goes before the client's instructions."""
    memory: str = ""
    """Layers 2-4, which go after them, in the same message."""
    dropped: int = 0
    """How many leading items are cut."""
    attachment: str = ""
    """Goes after the text of the latest user message."""
    layers: tuple[tuple[LayerName, str], ...] = ()
    """The parts of `memory`."""
    left_out: tuple[LeftOut, ...] = ()
    in_user_message: bool = False
    """`system` and `memory` go before the text of the first user message, and the instructions stay as they are."""
    thinking_from: int = 0
    """The items before this one lose the model's signed or encrypted reasoning."""
    room_for_earlier: int = 0
    """The tokens that were kept free for an account of the items that are cut."""


@dataclass(frozen=True, slots=True)
class ToolUse:
    """One call of a memory tool."""

    name: str
    arguments: str
    result: str
    milliseconds: float


class Lookup(NamedTuple):
    """One thing that a memory tool or inline recall gave the model."""

    kind: Literal["fact", "conversation", "passage"]
    id: str
    """Of the fact or the conversation."""
    turn: int = 0
    message_id: str = ""
    passage: int = 0


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a request."""

    text: str
    """The reply's text, as the client got it."""
    finished: bool = True
    """False if it ends in calls of the client's tools or broke off: the turn stays open."""
    tool_uses: tuple[ToolUse, ...] = ()
    timings: tuple[tuple[str, float], ...] = ()
    """Milliseconds, by name."""
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    """As the upstream reported them."""
    memory_tools: frozenset[str] = frozenset()
    """The names of those that the model was offered."""
    client_tool_chars: int = 0
