"""Embedding a conversation's new turns."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prompt_layers.records import Conversation, Turn
from prompt_layers.search import passages
from prompt_layers.search.embedder import Embedder, Floats
from prompt_layers.search.turn_range import TurnRange, searchable
from prompt_layers.store.user import UserStore

_TURNS_A_STEP = 64
_BYTES_A_STEP = 100_000
"""A few seconds of the encoder's work, after which other users' jobs get their turn."""


async def next_stretch(user: UserStore, conversation: Conversation, *, afresh: bool) -> TurnRange | None:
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
    if summary and not passages.made_from(b"".join(await user.vectors(ref, 0, 1)), summary):
        return TurnRange(conversation, 0, [Turn(())])
    return None


async def embedded(embedder: Embedder, turn_range: TurnRange) -> TurnRange:
    turns = [[message.text for message in said] for _, said, _ in turn_range.each()]
    return replace(turn_range, vectors=await asyncio.to_thread(_pack, embedder, turns))


def _pack(embedder: Embedder, turns: Sequence[Sequence[str]]) -> list[bytes]:
    parts = [[part for text in texts for part in passages.split(text)] for texts in turns]
    if not any(parts):
        return [b""] * len(turns)
    rows = passages.quantise(embedder.embed([part for each in parts for part in each]))
    values, at = [], 0
    for texts, own in zip(turns, parts, strict=True):
        values.append(passages.pack(texts, rows[at : at + len(own)]) if texts else b"")
        at += len(own)
    return values


def by_message(turn_range: TurnRange) -> dict[str, Floats]:
    """A unit vector for each embedded message: the mean of its passages'."""
    found = {}
    for _, said, value in turn_range.each():
        rows = passages.unpack(value, [message.text for message in said])
        for message in said if rows is not None else ():
            assert rows is not None
            count = len(passages.split(message.text))
            total, rows = rows[:count].sum(axis=0, dtype=np.float32), rows[count:]
            if message.id and total.any():
                found[message.id] = total / np.linalg.norm(total)
    return found
