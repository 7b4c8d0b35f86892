"""Which turns of a posted or imported conversation the stored one lacks.

Stored turns stay. Only the last can give way, to the same turn with more of its reply or with a newer reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from prompt_layers.facts import cuts
from prompt_layers.fingerprints import HALF, Exchange, Fingerprinter
from prompt_layers.records import Conversation, Turn

_CANDIDATES = 20
"""An exchange such as "ok" may stand thousands of times. So many of its first and last places are tried."""

Relation = Literal["same", "longer", "newer", "older", "other"]


@dataclass(frozen=True, slots=True)
class MarkedTurn:
    turn: Turn
    mark: str
    said_at: float | None = None
    """The time of its last message, if it came with one."""
    has_id: bool = False
    """The id of its first message came with it, and was not made up here."""


@dataclass(slots=True)
class Overlap:
    """Positions among the incoming turns."""

    missing: list[int] = field(default_factory=list)
    outdated: list[int] = field(default_factory=list)
    """Of an older version of the conversation than the stored one."""
    last: int | None = None
    """This one takes the place of the last stored turn."""
    replaces_reply: bool = False
    """That costs the stored turn its replies."""
    in_step: bool = True
    """The stored turns are the first of the incoming ones."""


def exchange_of(turn: Turn) -> Exchange:
    said = next((each.text for each in turn.messages if each.role == "user"), None)
    return Exchange(said, tuple(each.text for each in turn.messages if each.role == "assistant"))


def find_overlap(
    fingerprinter: Fingerprinter,
    conversation: Conversation,
    stored: Sequence[MarkedTurn],
    incoming: Sequence[MarkedTurn],
    *,
    keep_older: bool,
) -> Overlap:
    """With `keep_older`, nothing is outdated or replaced: every version ends up stored."""
    finder = _Finder(fingerprinter, conversation, stored, incoming)
    overlap = Overlap()
    expected = 0
    anchor = -1
    for at, each in enumerate(incoming):
        position = finder.find(at, expected, after_gap=bool(overlap.missing))
        is_exact = position is not None
        if position is None and finder.has_same_question(at, expected):
            position = expected
        if position is None:
            overlap.missing.append(at)
            continue
        finder.used.add(position)
        expected = position + 1
        is_last = position == len(stored) - 1 and not overlap.missing
        relation = _relation(stored[position].turn, each)
        if is_last and (relation == "longer" or (relation == "newer" and not is_exact and not keep_older)):
            overlap.last = at
            overlap.replaces_reply = relation == "newer"
        elif relation == "older" and not is_exact and not keep_older:
            overlap.outdated.append(at)
            continue
        elif relation != "same" and not is_exact:
            overlap.missing.append(at)
            continue
        anchor = position
        overlap.in_step = overlap.in_step and position == at
    overlap.in_step = overlap.in_step and len(finder.used) == len(stored) == anchor + 1 and not overlap.outdated

    # Turns that the proxy answered after the shared ones are no other version of what is missing.
    goes_on = anchor == len(stored) - 1 or (anchor >= 0 and conversation.live_from == anchor + 1)
    times = [time for at in overlap.missing if (time := incoming[at].said_at) is not None]
    is_earlier = bool(times) and max(times) < conversation.updated_at
    follows_shared = goes_on and not overlap.outdated and overlap.missing[-1:] == [len(incoming) - 1]
    if is_earlier and not follows_shared and not keep_older:
        overlap.outdated += overlap.missing
        overlap.missing = []
    return overlap


def _relation(stored: Turn, incoming: MarkedTurn) -> Relation:
    """Of two turns with the same message of the user's. What a deletion has touched stays as it is."""
    if not stored.messages or _was_cut(stored) or _was_cut(incoming.turn):
        return "same"
    held = "\n\n".join(exchange_of(stored).replies)
    given = "\n\n".join(exchange_of(incoming.turn).replies)
    stored_at = max(message.created_at for message in stored.messages)
    if held.startswith(given):
        return "same"
    if given.startswith(held):
        return "longer"
    if incoming.said_at is None or incoming.said_at == stored_at:
        return "other"
    return "newer" if incoming.said_at > stored_at else "older"


def _was_cut(turn: Turn) -> bool:
    return bool(turn.removed) or any(message.cuts for message in turn.messages)


def _first_id(turn: Turn) -> str | None:
    return next((message.id for message in cuts.all_messages(turn)), None)


class _Finder:
    """Finds an incoming turn among the stored ones."""

    def __init__(
        self,
        fingerprinter: Fingerprinter,
        conversation: Conversation,
        stored: Sequence[MarkedTurn],
        incoming: Sequence[MarkedTurn],
    ) -> None:
        self._stored = stored
        self._incoming = incoming
        self._updated_at = conversation.updated_at
        self.used: set[int] = set()

        def marks_of(each: MarkedTurn) -> set[str]:
            # A mark is made of the text as it was sent, and an export has only the masked text.
            return {each.mark, fingerprinter.mark(exchange_of(each.turn))} if each.turn.messages else {each.mark}

        self._stored_marks = [marks_of(each) for each in stored]
        self._incoming_marks = [marks_of(each) for each in incoming]
        self._by_id = {_first_id(each.turn): position for position, each in enumerate(stored)}
        self._by_mark: dict[str, list[int]] = {}
        for position, marks in enumerate(self._stored_marks):
            for mark in marks:
                self._by_mark.setdefault(mark, []).append(position)

    def find(self, at: int, expected: int, *, after_gap: bool) -> int | None:
        """Where the same exchange stands. Words alone may be a repeat, so its id or a neighbour must bear it out."""
        each = self._incoming[at]
        named = self._named(at)
        if named is not None and self._fits(at, named):
            return named
        is_later = each.said_at is not None and each.said_at > self._updated_at
        if self._fits(at, expected) and not after_gap and (at == expected or not is_later):
            return expected
        if is_later:
            return None
        if self._fits(at, expected) and expected and self._is_same(at - 1, expected - 1):
            return expected
        position = max(self._candidates(at), key=lambda start: (self._run(at, start), start), default=None)
        if position is None or self._run(at, position) > 1:
            return position
        is_at_an_end = at == len(self._incoming) - 1 or position == len(self._stored) - 1
        return position if not after_gap and (is_at_an_end or self._candidates(at + 1)) else None

    def has_same_question(self, at: int, position: int) -> bool:
        if position >= len(self._stored) or position in self.used:
            return False
        words = {mark[:HALF] for mark in self._stored_marks[position]}
        return any(mark[:HALF] in words for mark in self._incoming_marks[at])

    def _named(self, at: int) -> int | None:
        each = self._incoming[at]
        return self._by_id.get(_first_id(each.turn)) if each.has_id else None

    def _candidates(self, at: int) -> list[int]:
        places = [self._by_mark.get(mark, []) for mark in self._incoming_marks[at]]
        ends = {position for found in places for position in (*found[:_CANDIDATES], *found[-_CANDIDATES:])}
        return sorted(ends - self.used)

    def _fits(self, at: int, position: int) -> bool:
        return position < len(self._stored) and position not in self.used and self._is_same(at, position)

    def _is_same(self, at: int, position: int) -> bool:
        if not self._incoming_marks[at].isdisjoint(self._stored_marks[position]):
            return True
        was_cut = _was_cut(self._stored[position].turn) or _was_cut(self._incoming[at].turn)
        return was_cut and self._named(at) == position

    def _run(self, at: int, start: int) -> int:
        length = 0
        while at + length < len(self._incoming) and self._fits(at + length, start + length):
            length += 1
        return length
