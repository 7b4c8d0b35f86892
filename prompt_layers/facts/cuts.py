"""Removing parts of a message, and showing where they were."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from prompt_layers.language.words import sentences
from prompt_layers.records import Message, Turn

REMOVED = "[removed]"
_JOINING = " \t,;，；、"
"""What is left dangling at the start of a clause once the one before it has gone."""


def sentence_spans(text: str) -> Iterator[range]:
    end = 0
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield range(start, end)


def cut(message: Message, spans: Iterable[range]) -> Message:
    """The message without these parts of its text. The text may end up empty."""
    spans = list(spans)
    if not spans:
        return message
    gaps = sorted([*spans, *(range(at, at) for at in message.cuts)], key=lambda span: span.start)
    text = message.text[: gaps[0].start]
    cuts: list[int] = []
    end = 0
    for gap, following in zip(gaps, [*gaps[1:], None], strict=True):
        end = max(end, gap.stop)
        kept = message.text[end : None if following is None else following.start]
        if following is not None and not kept.strip(_JOINING + "\r\n"):
            continue
        text, offset = _joined(text, kept)
        cuts.append(offset)
    return replace(message, text=text, cuts=tuple(dict.fromkeys(cuts)))


def _joined(left: str, right: str) -> tuple[str, int]:
    """The two with one separator between them, and the offset at which `right` then starts."""
    before = left.rstrip()
    after = right.lstrip(_JOINING + "\r\n")
    if not before or not after:
        return before + after, len(before)
    spaces = (left[len(before) :], right[: len(right) - len(after)].lstrip(",;，；、"))
    before += max(spaces, key=lambda space: (space.count("\n"), len(space)))
    return before + after, len(before)


def cut_turn(turn: Turn, spans_of: Callable[[Message], Iterable[range]]) -> Turn:
    messages = [cut(message, spans_of(message)) for message in turn.messages]
    kept = tuple(message for message in messages if message.text)
    emptied = tuple(message for message in messages if not message.text)
    return replace(turn, messages=kept, removed=turn.removed + emptied)


def remove_turn(turn: Turn) -> Turn:
    return cut_turn(turn, lambda message: [range(len(message.text))])


def all_messages(turn: Turn) -> list[Message]:
    """In their order, those that were removed whole included."""
    if not turn.removed:
        return list(turn.messages)
    return sorted((*turn.messages, *turn.removed), key=lambda each: (each.role != "user", each.created_at))


def shown(message: Message) -> Message:
    """For a transcript: with a mark in the text wherever something was removed."""
    if not message.cuts:
        return message
    text = message.text
    for at in sorted(message.cuts, reverse=True):
        before, after = text[:at], text[at:]
        lead = " " if before and not before[-1].isspace() else ""
        text = f"{before}{lead}{REMOVED} {after}".rstrip()
    return replace(message, text=text, cuts=())
