"""Knowing a forgotten thing again without keeping it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.history import Marker
from prompt_layers.records import Tombstone, Trace, Turn
from prompt_layers.words import sentences, terms


def engrave(marker: Marker, traces: Iterable[Trace], scope: str, now: float) -> list[Tombstone]:
    return [Tombstone(tuple(sorted(map(marker.hash, trace))), scope, now) for trace in traces if trace]


def joined(known: Sequence[Tombstone], new: Sequence[Tombstone]) -> list[Tombstone]:
    again = {(each.hashes, each.scope) for each in new}
    return [each for each in known if (each.hashes, each.scope) not in again] + list(dict.fromkeys(new))


class Graveyard:
    """The tombstones that bear on one scope."""

    def __init__(self, marker: Marker, tombstones: Iterable[Tombstone], scope: str) -> None:
        self._marker = marker
        self.tombstones = [each for each in tombstones if each.scope in ("", scope)]

    def named_in(self, text: str, said_at: float = 0) -> list[Tombstone]:
        """The things that `text` names, and that were forgotten after it was said."""
        later = [each for each in self.tombstones if each.at >= said_at]
        if not later:
            return []
        hashes = set(map(self._marker.hash, set(terms(text))))
        return [each for each in later if hashes.issuperset(each.hashes)]

    def clean(self, turn: Turn, said_at: float = 0) -> Turn:
        if not self.tombstones:
            return turn
        return without(turn, lambda text: bool(self.named_in(text, said_at)))


def without(turn: Turn, names_it: Callable[[str], bool]) -> Turn:
    """If the user named the thing, the whole turn is about it. If only a reply did, those sentences go."""

    def holds_it(text: str) -> bool:
        """A long text has most common words somewhere, so there they must stand in one sentence."""
        return names_it(text) and (len(text) <= limits.FACT_CHARS or any(map(names_it, sentences(text))))

    messages = []
    for message in turn.messages:
        if not holds_it(message.text):
            messages.append(message)
        elif message.role == "user":
            return Turn(())
        else:
            text = message.text
            for sentence in filter(names_it, sentences(text)):
                text = text.replace(sentence, "")
            if text.strip() and not holds_it(text):
                messages.append(replace(message, text=text.strip()))
    return replace(turn, messages=tuple(messages))
