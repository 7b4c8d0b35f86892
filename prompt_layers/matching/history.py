"""Lining up a history that a client sends with the one that is stored.

Each turn has a mark: a keyed hash of the user's words, then one of the whole exchange. A turn without
a finished reply is open, and its exchange hash covers the user's words alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers.chat import Item
from prompt_layers.fingerprints import HALF, MARK, Exchange, Fingerprinter


@dataclass(frozen=True, slots=True)
class Probe:
    """An exchange to look for among the user's conversations. `fit` in open.lua weighs the matches."""

    exchange: str
    before: str
    after: str
    strict: bool


@dataclass(frozen=True, slots=True)
class Alignment:
    position: int
    """How many stored turns stay."""
    start: int
    """The client's exchanges from this one on take the place of the rest."""
    sure: bool = True
    """The shared exchange stands at the same place or after the same words, so it is no mere repeat ("go on")."""


def exchanges(items: Sequence[Item], most: int | None = None) -> tuple[list[Exchange], bool]:
    """The last `most` of them, and whether that is all."""
    found: list[Exchange] = []
    replies: list[str] = []
    for back, (role, _, words, _) in enumerate(reversed(items), 1):
        if role == "assistant" and words and not words.isspace():
            replies.append(words)
        elif role == "user" and words is not None:
            found.append(Exchange(words, tuple(replies[::-1])))
            replies = []
            if len(found) == most and back < len(items):
                return found[::-1], False
    if replies:
        found.append(Exchange(None, tuple(replies[::-1])))
    return found[::-1], True


def last_said(items: Sequence[Item], most: int, *, skipped: int) -> list[str]:
    """The user's words in the `most` turns before the last `skipped`."""
    found: list[str] = []
    for role, _, words, _ in reversed(items):
        if role == "user" and words is not None:
            found.append(words)
            if len(found) == most + skipped:
                break
    return found[skipped:][::-1]


def probes(
    fingerprinter: Fingerprinter, history: Sequence[Exchange], marks: Sequence[str], *, continues: bool, whole: bool
) -> list[Probe]:
    """`history` ends with the current turn, which is looked for only if it has begun already.

    Unless it is `whole`, its first exchange stands only for its neighbour's sake: what came before it is not known.
    """
    found = []
    last = len(history) - 1
    for at in range(last if continues else last - 1, -1 if whole else 0, -1):
        if history[at].said is None:
            continue
        before = marks[at - 1][:HALF] if at else ""
        after = marks[at + 1][:HALF] if at < last else ""
        if history[at].replies:
            found.append(Probe(marks[at][HALF:], before, after, strict=at != last - 1))
        found.append(Probe(fingerprinter.opened(marks[at])[HALF:], before, after, strict=True))
    return found


def align(
    fingerprinter: Fingerprinter, stored: str, marks: Sequence[str], *, continues: bool, whole: bool
) -> Alignment | None:
    """Where the client's `marks` join the `stored` ones, or None if they share no exchange.

    `whole` says that `marks` begin where the client's history does.
    """
    last, best = len(marks) - 1, None
    for at in range(last if continues else last - 1, -1, -1):
        before = marks[at - 1][:HALF] if at else ""
        for as_open in (False, True):
            mark = fingerprinter.opened(marks[at]) if as_open else marks[at]
            position, sure = _find(stored, mark, before, at if whole else None)
            if position is None:
                continue
            kept = mark == marks[at] and at < last
            # A doubtful match may be a turn that we missed, and that only repeats an earlier one. So the search
            # goes on, and the match that keeps the most stored turns wins.
            if best is None or position + kept > best.position:
                best = Alignment(position + kept, at + kept, sure)
            if sure or (position + 1) * MARK == len(stored):
                return best
    return best


def _find(stored: str, mark: str, before: str, expected: int | None) -> tuple[int | None, bool]:
    """The same exchange may stand several times ("go on", "Done."). Its place or its neighbour makes a match sure."""
    if expected == 0 and stored.endswith(mark):
        # The conversation may have come back to its first message, and the client begun anew from there.
        return len(stored) // MARK - 1, True
    if expected is not None and stored.startswith(mark, expected * MARK):
        return expected, True
    fallback, at = None, stored.rfind(mark)
    while at >= 0:
        if at % MARK == 0:
            if not before or (at and stored.startswith(before, at - MARK)):
                return at // MARK, True
            fallback = at // MARK if fallback is None else fallback
        at = stored.rfind(mark, 0, at + MARK - 1)
    return fallback, False
