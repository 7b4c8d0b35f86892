"""The sentences that a deletion takes from a message, and the user's choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise

from prompt_layers.facts import cuts
from prompt_layers.records import Message, Turn

_FEW_SENTENCES = 3
"""A longer reply that goes whole is one part."""


@dataclass(frozen=True, slots=True)
class Part:
    """A sentence that goes or loses a clause, or a long reply that goes whole."""

    key: str
    span: range
    removed: Sequence[range]


@dataclass(frozen=True)
class Selection:
    """What was ticked in a preview: facts by id, conversations by ref, and parts by key. What it did not list goes."""

    ticked: frozenset[str] = frozenset()
    unticked: frozenset[str] = frozenset()

    def apply(self, ref: str, turn: Turn, left: Turn) -> tuple[Turn, list[str]]:
        """`left` is the turn after the whole deletion. Returns it with what was unticked, and the texts of that."""
        keys = {_message_key(ref, message) for message in cuts.all_messages(turn)}
        if ref not in self.unticked and keys.isdisjoint(self._spared_messages):
            return left, []
        remains = {message.id: message for message in left.messages}
        going: dict[str, list[range]] = {message.id: [] for message in turn.messages}
        spared = []
        for message in turn.messages:
            for part in parts_of(ref, message, remains.get(message.id)):
                # Only what was ticked: once a part has gone, a second run may find others in the same turn.
                if part.key in self.ticked and ref not in self.unticked:
                    going[message.id] += part.removed
                else:
                    spared.append(message.text[part.span.start : part.span.stop])
        return cuts.cut_turn(turn, lambda message: going[message.id]), spared

    @cached_property
    def _spared_messages(self) -> set[str]:
        return {key.partition(".")[0] for key in self.unticked}


EVERYTHING = Selection()


def parts_of(ref: str, message: Message, left: Message | None) -> list[Part]:
    """`left` is the message after the deletion, or None if it goes whole."""
    if left == message:
        return []
    text = message.text
    message_key = _message_key(ref, message)
    sentences = list(cuts.sentence_spans(text))
    if left is None and message.role == "assistant" and len(sentences) > _FEW_SENTENCES:
        return [Part(message_key, range(len(text)), [range(len(text))])]
    gaps = _gaps(text, left, sentences) if left else [range(len(text))]
    parts = []
    for sentence in sentences:
        overlaps = [range(max(gap.start, sentence.start), min(gap.stop, sentence.stop)) for gap in gaps]
        if removed := [span for span in overlaps if span]:
            parts.append(Part(f"{message_key}.{_hash(text[sentence.start : sentence.stop])}", sentence, removed))
    return parts


def _gaps(text: str, left: Message, sentences: Sequence[range]) -> list[range]:
    """Where `text` has something that is not in `left`, whose pieces between its cuts all stand in `text`."""
    edges = [0, *sorted(left.cuts), len(left.text)]
    first, *middle, last = [left.text[start:stop].strip() for start, stop in pairwise(edges)]
    position = text.find(first) + len(first)
    gaps = []
    for piece in filter(None, middle):
        start = _place_of(piece, text, position, sentences)
        gaps.append(range(position, start))
        position = start + len(piece)
    gaps.append(range(position, text.rfind(last)))
    return [_trimmed(text, gap) for gap in gaps]


def _place_of(piece: str, text: str, position: int, sentences: Sequence[range]) -> int:
    """A sentence that stays may also stand inside one that went before it."""
    for sentence in sentences:
        if sentence.start >= position and len(sentence) == len(piece) and text.startswith(piece, sentence.start):
            return sentence.start
    return text.find(piece, position)


def _trimmed(text: str, span: range) -> range:
    piece = text[span.start : span.stop]
    start = span.stop - len(piece.lstrip())
    return range(start, start + len(piece.strip()))


def _message_key(ref: str, message: Message) -> str:
    return _hash(f"{ref} {message.id}")


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
