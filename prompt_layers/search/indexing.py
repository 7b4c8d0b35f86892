"""Making the index entries of a conversation's new turns."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prompt_layers.language import speech
from prompt_layers.language.privacy import screen_passage
from prompt_layers.records import Conversation, Message, Turn
from prompt_layers.search import entries, passages
from prompt_layers.search.embedder import Embedder, Floats
from prompt_layers.search.entries import Entry
from prompt_layers.search.reading import Reader
from prompt_layers.search.turn_range import TurnRange, searchable
from prompt_layers.store.user import UserStore

_TURNS_A_STEP = 64
_BYTES_A_STEP = 100_000
"""A few seconds of the encoder's work, after which other users' jobs get their turn."""
_REPLY_BYTES = 320
"""A reply is embedded by its start, which names its subject. The rest is found by its words and its question."""
_PASSAGES_AT_EACH_END = 2
"""A user's longer message is mostly pasted. Its middle is found by its words."""


class _ToEmbed(NamedTuple):
    number: int
    """Of the passage, in its turn."""
    by_user: bool
    texts: list[str]


async def next_range(user: UserStore, conversation: Conversation, *, afresh: bool) -> TurnRange | None:
    """The turns to embed next, or None if there are none."""
    ref = conversation.ref
    start = 0 if afresh else await user.vector_count(ref)
    if start < conversation.turns:
        turns, size = [], 0
        for turn in await user.turns(ref, start, min(start + _TURNS_A_STEP, conversation.turns)):
            turns.append(turn)
            if (size := size + sum(len(each.text) for each in turn.messages)) > _BYTES_A_STEP:
                break
        return TurnRange(conversation, start, turns)
    summary = [each.text for each in searchable(conversation, 0, Turn(()))]
    if summary and not entries.made_from(b"".join(await user.vectors(ref, 0, 1)), summary):
        return TurnRange(conversation, 0, [Turn(())])
    return None


async def embedded(embedder: Embedder, turn_range: TurnRange) -> TurnRange:
    turns = [said for _, said, _ in turn_range.each()]
    return replace(turn_range, entries=await asyncio.to_thread(make_entries, embedder, turns))


def make_entries(embedder: Embedder, turns: Sequence[Sequence[Message]]) -> list[bytes]:
    """A user's passage gets the mean of its sentences' vectors, so no word passes the encoder twice."""
    plans = [_plan(said) for said in turns]
    sentences: list[str] = []
    replies: list[str] = []
    for plan in plans:
        for passage in plan:
            (sentences if passage.by_user else replies).extend(passage.texts)
    sentence_vectors, by_classifier = embedder.read(sentences)
    sensitive = [flag or _is_screened(text) for text, flag in zip(sentences, by_classifier, strict=True)]
    reply_vectors = iter(embedder.embed(replies))

    reader = Reader()
    values = []
    start = 0
    for said, plan in zip(turns, plans, strict=True):
        stop = start + sum(len(passage.texts) for passage in plan if passage.by_user)
        if said:
            entry = _with_vectors(reader.entry(said), plan, sentence_vectors[start:stop], reply_vectors)
            if stop > start:
                signs = entries.packed_sentences(sentence_vectors[start:stop], sensitive[start:stop])
                entry = entry._replace(sentences=signs)
            values.append(_with_flags(entry, said).packed())
        else:
            values.append(b"")
        start = stop
    return values


def _is_screened(text: str) -> bool:
    return screen_passage(text, allow_sensitive=False) != text


def _with_vectors(entry: Entry, plan: Sequence[_ToEmbed], sentences: Floats, replies: Iterator[Floats]) -> Entry:
    rows = entry.passage_rows().copy()
    vectors = []
    for passage in plan:
        rows["embedded"][passage.number] = True
        if passage.by_user:
            count = len(passage.texts)
            rows["sentences"][passage.number] = count
            vectors.append(np.array([len(text) for text in passage.texts], np.float32) @ sentences[:count])
            sentences = sentences[count:]
        else:
            vectors.append(next(replies))
    data = entries.quantise(np.stack(vectors)).tobytes()
    return entry._replace(width=len(vectors[0]), passages=rows.tobytes(), vectors=data)


def _with_flags(entry: Entry, said: Sequence[Message]) -> Entry:
    rows = np.frombuffer(entry.messages, entries.MESSAGE).copy()
    for place, message in enumerate(said):
        if message.role == "user" and speech.off_the_record(message.text):
            rows["flags"][place] |= entries.OFF_THE_RECORD
    return entry._replace(messages=rows.tobytes())


def _plan(said: Sequence[Message]) -> list[_ToEmbed]:
    plan = []
    first = 0
    for message in said:
        parts = passages.split(message.text)
        if message.role == "user":
            for at, part in enumerate(parts):
                if min(at, len(parts) - 1 - at) < _PASSAGES_AT_EACH_END:
                    plan.append(_ToEmbed(first + at, True, passages.sentences(part)))
        else:
            start = parts[0].encode()[:_REPLY_BYTES].decode(errors="ignore")
            plan.append(_ToEmbed(first, False, [start]))
        first += len(parts)
    return plan
