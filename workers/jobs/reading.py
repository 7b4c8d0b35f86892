"""A conversation's messages, each analysed once for all that is derived from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prompt_layers.language.analysis import Analysis
from prompt_layers.records import Message, Turn

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer


@dataclass(frozen=True, slots=True)
class ReadMessage:
    """A message of the user's."""

    position: int
    turn: Turn
    message: Message
    analysis: Analysis
    in_role: bool
    """An earlier message began a role play, or announced other people's texts."""


def read_turns(analyzer: "Analyzer", turns: Sequence[Turn], start: int, role_from: int | None) -> list[ReadMessage]:
    """`turns` begin at position `start`. Blocks."""
    read = []
    for position, turn in enumerate(turns, start):
        for message in turn.messages:
            if message.role == "user":
                analysis = analyzer.analyze(message.text)
                read.append(
                    ReadMessage(position, turn, message, analysis, role_from is not None and role_from < position)
                )
                if analysis.begins_role and role_from is None:
                    role_from = position
    return read
