"""The messages of a deletion's report, by conversation and with the sentences that go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.facts.selection import Part, parts_of
from prompt_layers.operations.forgetting.deletion import Passage
from prompt_layers.records import Conversation, Message

_PARTS_SHOWN = 1_000
"""Past these, a conversation is only named."""
_OPENING_MESSAGES = 4
"""Enough to know a conversation that goes whole."""
_CONTEXT_CHARS = 90


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One part, between a little of what stays around it on its line."""

    key: str
    pieces: Sequence[tuple[str, bool]]
    """Each with whether it goes."""


@dataclass(frozen=True, slots=True)
class MessageLoss:
    message: Message
    excerpts: Sequence[Excerpt]


@dataclass(frozen=True, slots=True)
class ConversationLoss:
    conversation: Conversation
    messages: Sequence[MessageLoss]
    unlisted: int
    """Further messages that lose something."""


def losses_of(passages: Sequence[Passage], *, whole: bool) -> list[ConversationLoss]:
    """The newest conversation first. With `whole`, messages are not taken apart into their sentences."""
    by_ref = defaultdict[str, list[Passage]](list)
    for passage in sorted(passages, key=lambda each: -each.conversation.updated_at):
        by_ref[passage.conversation.ref].append(passage)
    room = _OPENING_MESSAGES if whole else _PARTS_SHOWN
    losses = []
    for own in by_ref.values():
        messages = []
        for passage in own:
            if room <= 0:
                break
            excerpts = [Excerpt("", [(passage.message.text, True)])] if whole else list(_excerpts(passage))
            messages.append(MessageLoss(passage.message, excerpts))
            room -= len(excerpts)
        losses.append(ConversationLoss(own[0].conversation, messages, len(own) - len(messages)))
    return losses


def _excerpts(passage: Passage) -> Iterator[Excerpt]:
    text = passage.message.text
    parts = parts_of(passage.conversation.ref, passage.message, passage.left)
    for at, part in enumerate(parts):
        # What stands between two parts is shown once, after the first.
        before = "" if at else text[: part.span.start]
        after = text[part.span.stop : parts[at + 1].span.start if at + 1 < len(parts) else None]
        yield Excerpt(part.key, [(_end_of(before), False), *_marked(text, part), (_start_of(after), False)])


def _marked(text: str, part: Part) -> Iterator[tuple[str, bool]]:
    position = part.span.start
    for span in part.removed:
        yield text[position : span.start], False
        yield text[span.start : span.stop], True
        position = span.stop
    yield text[position : part.span.stop], False


def _end_of(text: str) -> str:
    text = text.rpartition("\n")[2]
    if len(text) <= _CONTEXT_CHARS:
        return text
    return "…" + text[-_CONTEXT_CHARS:].split(" ", 1)[-1]


def _start_of(text: str) -> str:
    text = text.partition("\n")[0]
    if len(text) <= _CONTEXT_CHARS:
        return text
    return text[:_CONTEXT_CHARS].rsplit(" ", 1)[0] + "…"
