"""Consecutive turns of a conversation, as search sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.records import Conversation, Message, Turn


@dataclass(frozen=True, slots=True)
class TurnRange:
    conversation: Conversation
    start: int
    turns: Sequence[Turn]
    vectors: Sequence[bytes] = ()
    """One value a turn, as far as they have been made."""

    def each(self) -> Iterator[tuple[int, Sequence[Message], bytes]]:
        """Each turn's position, searchable messages and vectors."""
        for at, turn in enumerate(self.turns):
            value = self.vectors[at] if at < len(self.vectors) else b""
            yield self.start + at, searchable(self.conversation, self.start + at, turn), value


def searchable(conversation: Conversation, position: int, turn: Turn) -> Sequence[Message]:
    """Where messages were dropped for age, the summary takes the first turn's place, as a message without an id."""
    if position or not conversation.archived:
        return turn.messages
    summary = conversation.summary
    lines = [conversation.title, *([summary.title, *(each.text for each in summary.snippets)] if summary else [])]
    text = "\n".join(dict.fromkeys(filter(None, lines)))
    return (Message("", "user", text, conversation.created_at),) if text else ()
