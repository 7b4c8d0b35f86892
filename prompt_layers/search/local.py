"""The default index: each user's messages as arrays in this process, brought up to date before every search."""

import asyncio
import contextlib
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from prompt_layers.records import Account, Conversation, Owner
from prompt_layers.search.segment import Part, Reader, build, merge
from prompt_layers.search.turn_range import TurnRange
from prompt_layers.store.user import UserStore, Window

BLOCK_TURNS = 64
"""A conversation is held in blocks, so that a new message in a long one costs no more than in a short one."""
_TURNS_A_TRIP = 500
_TURNS_A_BUILD = 2_500
_HEADERS_A_TRIP = 100
_VIEW_BYTES = 2_000


@dataclass(frozen=True, slots=True)
class _Block:
    content: int
    """A hash of its turns and vectors."""
    settled: int | None
    """If it is full and embedded: a hash of what must stay the same for it not to be read again."""


@dataclass(frozen=True, slots=True)
class _Known:
    sequence: int
    blocks: dict[int, _Block]


@dataclass(frozen=True, slots=True)
class _View:
    """A user's messages as of one sequence number."""

    generation: str = ""
    sequence: int = 0
    created_at: float | None = None
    known: dict[str, _Known] = field(default_factory=dict)
    parts: tuple[Part, ...] = ()

    @property
    def size(self) -> int:
        return _VIEW_BYTES + sum(part.segment.size for part in self.parts)


class LocalIndex:
    """Trusts nothing but Redis's counters, so it needs no word from other processes."""

    def __init__(self, name: str | None, capacity: int) -> None:
        """Vectors count only if their embedder is `name`. The latest user is kept even above `capacity` bytes."""
        self._name, self._capacity = name, capacity
        self._views: OrderedDict[Owner, _View] = OrderedDict()
        self._locks: weakref.WeakValueDictionary[Owner, asyncio.Lock] = weakref.WeakValueDictionary()
        # Builds hold the interpreter: more of them at once would end no sooner, and would crowd out the event loop.
        self._building = asyncio.Semaphore(1)
        self.size = 0

    async def parts(self, user: UserStore, account: Account) -> Sequence[Part]:
        """At least as new as `account`."""
        async with self._locks.setdefault(user.owner, asyncio.Lock()):
            view = self._views.get(user.owner, _View())
            if not _is_current(view, account):
                # Another search may have moved the view past `account` while this one waited.
                account = await user.account()
            if not _is_current(view, account):
                # Counters go back only if the store was restored from a backup, or emptied.
                continues = view.sequence <= account.sequence and view.created_at == account.created_at
                view = await self._updated(user, account, view if continues else _View())
            self._keep(user.owner, view)
            return view.parts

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
        known = {ref: each for ref, each in view.known.items() if ref in listed} if deletions else dict(view.known)
        changed = [ref for ref, at in listed.items() if ref not in known or known[ref].sequence != at]
        before = {ref: known.pop(ref).blocks for ref in changed if ref in known}

        wanted: list[tuple[Conversation, Window]] = []
        for at in range(0, len(changed), _HEADERS_A_TRIP):
            for conversation in await user.conversations(changed[at : at + _HEADERS_A_TRIP]):
                ref, stamp = conversation.ref, _stamp(account, conversation)
                blocks = {start: each for start, each in before.get(ref, {}).items() if each.settled == stamp}
                known[ref] = _Known(listed[ref], blocks)
                starts = (start for start in range(0, conversation.turns, BLOCK_TURNS) if start not in blocks)
                wanted += [(conversation, Window(ref, start, start + BLOCK_TURNS)) for start in starts]

        reader = Reader()
        fresh: list[Part] = []
        replaced: set[tuple[str, int]] = set()
        for group in _groups(wanted, _TURNS_A_BUILD):
            turn_ranges = []
            for trip in _groups(group, _TURNS_A_TRIP):
                for turn_range in await self._read(user, trip):
                    ref, block = turn_range.conversation.ref, self._describe(account, turn_range)
                    known[ref].blocks[turn_range.start] = block
                    old = before.get(ref, {}).get(turn_range.start)
                    if old is None or old.content != block.content:
                        replaced.add((ref, turn_range.start))
                        turn_ranges.append(turn_range)
            if turn_ranges:
                # A new message does not queue behind another user's whole history.
                small = sum(len(each.turns) for each in turn_ranges) <= 2 * BLOCK_TURNS
                async with contextlib.nullcontext() if small else self._building:
                    fresh.append(Part.whole(await asyncio.to_thread(build, turn_ranges, reader)))

        suspects = view.known.keys() - known.keys() | before.keys()
        held = {(ref, start) for ref in suspects for start in view.known[ref].blocks}
        gone = {(ref, start) for ref, start in held if ref not in known or start not in known[ref].blocks}
        gone |= held & replaced
        parts = await asyncio.to_thread(_compacted, view.parts, gone, fresh, deletions) if gone or fresh else view.parts
        return _View(account.generation, account.sequence, account.created_at, known, parts)

    async def _read(self, user: UserStore, wanted: Sequence[tuple[Conversation, Window]]) -> list[TurnRange]:
        found = await user.windows([window for _, window in wanted], vectors=self._name is not None)
        return [
            TurnRange(conversation, window.start, turns, vectors if conversation.embedder == self._name else ())
            for (conversation, window), (turns, vectors) in zip(wanted, found, strict=True)
        ]

    def _describe(self, account: Account, turn_range: TurnRange) -> _Block:
        conversation = turn_range.conversation
        summary = (conversation.title, conversation.summary) if conversation.archived and not turn_range.start else None
        full = len(turn_range.turns if self._name is None else turn_range.vectors) == BLOCK_TURNS
        content = hash((summary, tuple(turn_range.turns), tuple(turn_range.vectors)))
        return _Block(content, _stamp(account, conversation) if full and not summary else None)


def _is_current(view: _View, account: Account) -> bool:
    return (view.generation, view.sequence) == (account.generation, account.sequence)


def _stamp(account: Account, conversation: Conversation) -> int:
    return hash((account.generation, conversation.edits, conversation.embedder))


def _groups(wanted: Sequence[tuple[Conversation, Window]], turns: int) -> Iterator[list[tuple[Conversation, Window]]]:
    group: list[tuple[Conversation, Window]] = []
    size = 0
    for conversation, window in wanted:
        group.append((conversation, window))
        # A window costs as much as a few turns, however few it holds.
        size += min(window.stop, conversation.turns) - window.start + 4
        if size >= turns:
            yield group
            group, size = [], 0
    if group:
        yield group


def _compacted(
    old: Sequence[Part], gone: set[tuple[str, int]], fresh: Sequence[Part], deletions: bool
) -> tuple[Part, ...]:
    """Each part is several times the size of the next, so a new message rewrites only the smallest."""
    parts = []
    for part in old:
        names = zip(part.segment.refs.tolist(), part.segment.starts.tolist(), strict=True)
        kept = part.kept & ~np.fromiter(map(gone.__contains__, names), bool, len(part.kept))
        rest = Part(part.segment, kept)
        if kept.any():
            wasteful = not kept.all() and (deletions or rest.kept_passages().sum() < 0.7 * len(part.segment.lengths))
            parts.append(Part.whole(merge([rest])) if wasteful else rest)
    tail = list(fresh)
    while parts and tail and parts[-1].segment.size < 6 * sum(each.segment.size for each in tail):
        tail.insert(0, parts.pop())
    return (*parts, *([Part.whole(merge(tail))] if len(tail) > 1 else tail))
