"""What every format is read into."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers import limits
from prompt_layers.language.masking import mask
from prompt_layers.records import FactKind, Role, Source


@dataclass(frozen=True, slots=True)
class PastMessage:
    id: str | None
    role: Role
    text: str
    created_at: float | None


@dataclass(frozen=True, slots=True)
class SavedMemory:
    """An entry that the other product's own memory gained, or was told to forget."""

    text: str
    saved_at: float | None
    message_id: str | None = None
    """The user's message that led to it."""
    forgets: bool = False
    scope: str = ""
    source: Source = "user"
    kind: FactKind | None = None


@dataclass(frozen=True, slots=True)
class PastMemories:
    """What the other product kept apart from any conversation."""

    memories: tuple[SavedMemory, ...]
    documents: int = 0
    """How many a project had. They are not imported."""
    project_names: Mapping[str, str] = field(default_factory=dict)
    """By scope."""


@dataclass(frozen=True, slots=True)
class PastConversation:
    id: str
    title: str | None
    created_at: float | None
    messages: tuple[PastMessage, ...]
    memories: tuple[SavedMemory, ...] = ()
    scope: str = ""
    """The id of the project that it is confined to."""


@dataclass(frozen=True, slots=True)
class Skipped:
    reason: str
    thing: str = "conversation"


EMPTY = Skipped("empty")


def conversation(
    given_id: str | None,
    title: str | None,
    created_at: float | None,
    messages: Sequence[PastMessage],
    memories: Sequence[SavedMemory] = (),
    scope: str = "",
) -> PastConversation | Skipped:
    """Fills in what an export left out, the same way on every run."""
    messages = [message for message in messages if message.text[: limits.MESSAGE_CHARS].strip()]
    if not messages:
        return EMPTY
    if len(messages) > limits.CONVERSATION_MESSAGES:
        return Skipped(f"more than {limits.CONVERSATION_MESSAGES:,} messages")
    created_at = created_at or next((message.created_at for message in messages if message.created_at), None)
    dated = _in_order(messages, created_at)
    memories = [replace(memory, saved_at=memory.saved_at or created_at) for memory in memories]
    return PastConversation(given_id or _made_up_id(dated), title, created_at, dated, tuple(memories), scope)


def _in_order(messages: Sequence[PastMessage], created_at: float | None) -> tuple[PastMessage, ...]:
    """Replies are often stamped a moment before their question, and some messages not at all."""
    ordered: list[PastMessage] = []
    seen: set[str | None] = set()
    latest: float | None = None
    for message in messages:
        latest = max(message.created_at or 0, latest or 0) or created_at
        ordered.append(replace(message, id=None if message.id in seen else message.id, created_at=latest))
        seen.add(message.id)
    return tuple(ordered)


def _made_up_id(messages: Sequence[PastMessage]) -> str:
    """From the opening, so that a later export of the grown conversation gets the same one.

    The text is masked first, as a short secret could be guessed back from a hash.
    """
    first = messages[0]
    opening = messages[:1] if first.created_at else messages[:2]
    seed = repr((first.id, first.created_at, [mask(message.text[:1000]) for message in opening]))
    return f"imported-{hashlib.sha256(seed.encode()).hexdigest()[:24]}"
