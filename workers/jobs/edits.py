"""What is left of a conversation after its turns were edited."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from prompt_layers.records import Conversation, Turn


@dataclass(frozen=True, slots=True)
class Survivors:
    message_ids: frozenset[str]
    archived_until: float
    """Messages from before this time went for their age, and what was derived from them stays."""

    @classmethod
    def among(cls, conversation: Conversation, turns: Sequence[Turn]) -> Self:
        """A message that a deletion emptied counts as left: the deletion has taken all that goes with it."""
        messages = [message for turn in turns for message in (*turn.messages, *turn.removed)]
        first = min((message.created_at for message in messages), default=math.inf)
        return cls(frozenset(message.id for message in messages), first if conversation.archived else -math.inf)

    def hold(self, message_id: str, said_at: float) -> bool:
        return message_id in self.message_ids or said_at < self.archived_until
