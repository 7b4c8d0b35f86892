"""The default index: each user's messages as arrays in this process, brought up to date before every search."""

import asyncio
import contextlib
import math
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from prompt_layers.records import Account, Owner
from prompt_layers.search import entries
from prompt_layers.search.reading import Reader
from prompt_layers.search.segment import Block, Part, build, merge
from prompt_layers.search.turn_range import TurnRange
from prompt_layers.store import search as store
from prompt_layers.store.search import Header
from prompt_layers.store.user import UserStore, Window

BLOCK_TURNS = 64
"""A conversation is held in blocks, so that a new message in a long one costs no more than in a short one."""
_TURNS_A_TRIP = 500
_TURNS_A_BUILD = 4_000
_MERGED_PASSAGES = 8_000
"""Segments are merged up to this size, so that no search waits long for a merge."""
_VIEW_BYTES = 2_000


class _Content(NamedTuple):
    """What is noted of a block."""

    entries: int
    """A hash of them."""
    settled: int | None
    """If it is full and indexed: a hash of what must stay the same for it not to be read again."""


class _Known(NamedTuple):
    sequence: int
    blocks: dict[int, _Content]


class _Wanted(NamedTuple):
    """A block to be read."""

    header: Header
    start: int
    turns: int

    @property
    def window(self) -> Window:
        return Window(self.header.ref, self.start, self.start + self.turns)


@dataclass(frozen=True, slots=True)
class _View:
    """A user's messages as of one sequence number."""

    generation: str = ""
    sequence: int = 0
    created_at: float | None = None
    known: dict[str, _Known] = field(default_factory=dict)
    parts: tuple[Part, ...] = ()
    size: int = _VIEW_BYTES
    read_at: float = -math.inf
    """It holds all that was stored before this time."""


class LocalIndex:
    """Trusts nothing but Redis's counters, so it needs no word from other processes."""

    def __init__(self, name: str | None, capacity: int, clock: Callable[[], float] = time.time) -> None:
        """Stored entries count only if their index is `name`. The latest user is kept even above `capacity` bytes."""
        self._name = name
        self._capacity = capacity
        self._clock = clock
        self._views: OrderedDict[Owner, _View] = OrderedDict()
        self._locks: weakref.WeakValueDictionary[Owner, asyncio.Lock] = weakref.WeakValueDictionary()
        # Builds hold the interpreter: more of them at once would end no sooner, and would crowd out the event loop.
        self._building = asyncio.Semaphore(1)
        self.size = 0

    async def parts(self, user: UserStore, account: Account, as_of: float = math.inf) -> Sequence[Part]:
        """At least as new as `account`, or else as the time `as_of`. A deletion counts in any case."""
        as_of = min(as_of, self._clock())
        view = self._views.get(user.owner, _View())
        if not _is_current(view, account) and not self._was_read_after(view, account, as_of):
            async with self._locks.setdefault(user.owner, asyncio.Lock()):
                view = self._views.get(user.owner, _View())
                if not self._was_read_after(view, account, as_of):
                    view = await self._refreshed(user, view)
        self._keep(user.owner, view)
        return view.parts

    def _was_read_after(self, view: _View, account: Account, moment: float) -> bool:
        """Not if the clock has been set back since."""
        return view.generation == account.generation and moment < view.read_at <= self._clock()

    async def _refreshed(self, user: UserStore, view: _View) -> _View:
        # Another search may have moved the view past the caller's copy of the account.
        account = await user.account()
        began = self._clock()
        # Counters go back only if the store was restored from a backup, or emptied.
        continues = view.sequence <= account.sequence and view.created_at == account.created_at
        return replace(await self._updated(user, account, view if continues else _View()), read_at=began)

    def _keep(self, owner: Owner, view: _View) -> None:
        if old := self._views.pop(owner, None):
            self.size -= old.size
        self._views[owner] = view
        self.size += view.size
        while self.size > self._capacity and len(self._views) > 1:
            self.size -= self._views.popitem(last=False)[1].size

    async def _updated(self, user: UserStore, account: Account, view: _View) -> _View:
        deletions = view.generation != account.generation
        listed = await user.changed_since(0 if deletions else view.sequence)
        known = dict(view.known)
        changed = [ref for ref, at in listed.items() if ref not in known or known[ref].sequence != at]
        removed = known.keys() - listed.keys() if deletions else ()
        before = {ref: known.pop(ref).blocks for ref in (*changed, *removed) if ref in known}

        wanted = []
        for header in await store.headers(user, changed):
            stamp = _stamp(account, header)
            blocks = {start: each for start, each in before.get(header.ref, {}).items() if each.settled == stamp}
            known[header.ref] = _Known(listed[header.ref], blocks)
            for start in range(0, header.turns, BLOCK_TURNS):
                if start not in blocks:
                    wanted.append(_Wanted(header, start, min(header.turns - start, BLOCK_TURNS)))

        reader = Reader()
        fresh: list[Part] = []
        for group in _groups(wanted, _TURNS_A_BUILD):
            # A new message does not queue behind another user's whole history.
            small = sum(each.turns for each in group) <= 2 * BLOCK_TURNS
            building = contextlib.nullcontext() if small else self._building
            different = []
            for trip in _groups(group, _TURNS_A_TRIP):
                for each, (values, indexed) in zip(trip, await self._read(user, trip, reader, building), strict=True):
                    header = each.header
                    settled = _stamp(account, header) if indexed and each.turns == BLOCK_TURNS else None
                    content = _Content(entries.summary_of(values), settled)
                    known[header.ref].blocks[each.start] = content
                    old = before.get(header.ref, {}).get(each.start)
                    if old is None or old.entries != content.entries:
                        different.append(Block(header.ref, header.scope, each.start, values))
            if different:
                async with building:
                    fresh.append(Part.whole(await asyncio.to_thread(build, different)))

        gone = _outdated_blocks(before, known)
        parts = await asyncio.to_thread(_compacted, view.parts, gone, fresh, deletions) if gone or fresh else view.parts
        size = _VIEW_BYTES + sum(part.segment.size for part in parts)
        return _View(account.generation, account.sequence, account.created_at, known, parts, size)

    async def _read(
        self,
        user: UserStore,
        wanted: Sequence[_Wanted],
        reader: Reader,
        building: contextlib.AbstractAsyncContextManager[None],
    ) -> list[tuple[Sequence[bytes], bool]]:
        """Each block's entries, and whether they are final. Only what no worker has indexed is read as text."""
        indexed = [each for each in wanted if self._name and each.header.index_name == self._name]
        stored = dict(zip(indexed, await store.entries(user, [each.window for each in indexed]), strict=True))
        lacking = [each for each in wanted if not _suffices(each, stored.get(each, ()))]
        completed: dict[_Wanted, list[bytes]] = {}
        if lacking:
            conversations, found = await asyncio.gather(
                user.conversations(list({each.header.ref for each in lacking})),
                user.windows([each.window for each in lacking]),
            )
            by_ref = {each.ref: each for each in conversations}
            ranges = {}
            for each, (turns, _) in zip(lacking, found, strict=True):
                if conversation := by_ref.get(each.header.ref):
                    ranges[each] = TurnRange(conversation, each.start, turns, stored.get(each, ()))
            async with building:
                completed = await asyncio.to_thread(lambda: {each: reader.completed(ranges[each]) for each in ranges})

        blocks: list[tuple[Sequence[bytes], bool]] = []
        for each in wanted:
            values = completed.get(each, stored.get(each, []))
            holds_summary = each.header.archived and not each.start
            blocks.append((values, not holds_summary and (self._name is None or values == stored.get(each))))
        return blocks


def _suffices(wanted: _Wanted, stored: Sequence[bytes]) -> bool:
    """An open turn gains rounds, and a summary is rewritten, without their entries being dropped."""
    header = wanted.header
    return len(stored) == wanted.turns and not header.has_rounds and not (header.archived and not wanted.start)


def _is_current(view: _View, account: Account) -> bool:
    return (view.generation, view.sequence) == (account.generation, account.sequence)


def _stamp(account: Account, header: Header) -> int:
    return hash((account.generation, header.edits, header.index_name, header.has_rounds))


def _groups(wanted: Sequence[_Wanted], turns: int) -> Iterator[list[_Wanted]]:
    group: list[_Wanted] = []
    size = 0
    for each in wanted:
        group.append(each)
        size += each.turns
        if size >= turns:
            yield group
            group = []
            size = 0
    if group:
        yield group


def _outdated_blocks(before: dict[str, dict[int, _Content]], known: dict[str, _Known]) -> set[tuple[int, int]]:
    """The ref, as a number, and the start of each block that was removed or has changed."""
    gone = set()
    for ref, blocks in before.items():
        present = known[ref].blocks if ref in known else {}
        for start, old in blocks.items():
            if start not in present or present[start].entries != old.entries:
                gone.add((int(ref, 16), start))
    return gone


def _compacted(
    old: Sequence[Part], gone: set[tuple[int, int]], fresh: Sequence[Part], deletions: bool
) -> tuple[Part, ...]:
    """Each of the last parts is several times the size of the next, so a new message rewrites only the smallest."""
    refs = np.array([ref for ref, _ in gone], np.uint64)
    parts = []
    for part in old:
        segment = part.segment
        kept = part.kept.copy()
        for at in np.flatnonzero(np.isin(segment.refs, refs)):
            kept[at] &= (int(segment.refs[at]), int(segment.starts[at])) not in gone
        rest = Part(segment, kept)
        if kept.any():
            wasteful = not kept.all() and (
                deletions or kept[segment.messages.block].sum() < 0.7 * len(segment.messages.at)
            )
            parts.append(Part.whole(merge([rest])) if wasteful else rest)
    if not fresh:
        return tuple(parts)
    parts += fresh
    tail = [parts.pop()]
    while parts and _should_join(parts[-1], tail):
        tail.insert(0, parts.pop())
    return (*parts, Part.whole(merge(tail)) if len(tail) > 1 else tail[0])


def _should_join(part: Part, tail: Sequence[Part]) -> bool:
    own = len(part.segment.lengths)
    others = sum(len(each.segment.lengths) for each in tail)
    return own <= 6 * others and own + others <= _MERGED_PASSAGES
