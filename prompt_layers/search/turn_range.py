"""Consecutive turns of a conversation, as search sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.records import Conversation, Message, Turn

INDEX_FORMAT = 2
"""Of `entries.py`. It is part of the index's name, so the workers index every store again when it changes."""


@dataclass(frozen=True, slots=True)
class TurnRange:
    conversation: Conversation
    start: int
    turns: Sequence[Turn]
    entries: Sequence[bytes] = ()
    """One index entry a turn, as far as they have been made."""

    def each(self) -> Iterator[tuple[int, Sequence[Message], bytes]]:
        """Each turn's position, searchable messages and index entry."""
        for at, turn in enumerate(self.turns):
            value = self.entries[at] if at < len(self.entries) else b""
            yield self.start + at, searchable(self.conversation, self.start + at, turn), value


def searchable(conversation: Conversation, position: int, turn: Turn) -> Sequence[Message]:
    """Where messages were dropped for age, the summary takes the first turn's place, as a message without an id."""
    if position or not conversation.archived:
        return turn.messages
    summary = conversation.summary
    lines = [conversation.title, *([summary.title, *(each.text for each in summary.snippets)] if summary else [])]
    text = "\n".join(dict.fromkeys(filter(None, lines)))
    return (Message("", "user", text, conversation.created_at),) if text else ()
