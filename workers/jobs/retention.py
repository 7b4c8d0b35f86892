"""RETENTION_DAYS deletes old conversations. VERBATIM_DAYS drops their messages, and keeps what was derived."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.config import Config
from prompt_layers.operations.core import retrying
from prompt_layers.operations.deletion import deleted
from prompt_layers.operations.forgetting import expire_conversations
from prompt_layers.records import Turn
from prompt_layers.store.calendar import Index
from prompt_layers.store.change import MOST_TURNS
from prompt_layers.store.user import UserStore
from workers.bench import Bench
from workers.jobs.catch_up import catch_up

_CONVERSATIONS = 100
_DAY = 86_400


def is_set(config: Config) -> bool:
    return bool(config.retention_days or config.verbatim_days)


async def users_due(bench: Bench) -> list[str]:
    found = [await bench.calendar.users_by(index, cutoff) for index, cutoff in _cutoffs(bench).items()]
    return sorted({uid for uids in found for uid in uids})


async def run(bench: Bench, user: UserStore, *, hurried: bool) -> bool:
    for index, cutoff in _cutoffs(bench).items():
        oldest = await bench.calendar.entry(index, user.keys.uid)
        if oldest is not None and oldest <= cutoff:
            await (_delete if index == "oldest" else _archive)(bench, user, oldest, cutoff)
            return True
    return False


def _cutoffs(bench: Bench) -> dict[Index, float]:
    config, now = bench.core.config, bench.core.clock()
    days: dict[Index, float | None] = {"oldest": config.retention_days, "oldest_verbatim": config.verbatim_days}
    return {index: now - age * _DAY for index, age in days.items() if age}


async def _delete(bench: Bench, user: UserStore, oldest: float, cutoff: float) -> None:
    ended = await bench.calendar.ended_between(user.keys.uid, -math.inf, cutoff, _CONVERSATIONS)
    if conversations := await user.conversations([ref for _, ref in ended[:_CONVERSATIONS]]):
        await expire_conversations(bench.core, user.owner, conversations, cutoff)
    if not ended:
        await bench.calendar.move_on("oldest", user.keys.uid, oldest, cutoff)


async def _archive(bench: Bench, user: UserStore, oldest: float, cutoff: float) -> None:
    # Messages that have not been read yet would leave nothing behind.
    if await catch_up(bench, user, ("digest", "model")):
        return
    ended = await bench.calendar.ended_between(user.keys.uid, oldest, cutoff, _CONVERSATIONS)
    for start in range(0, len(ended), _CONVERSATIONS):
        refs = [ref for _, ref in ended[start : start + _CONVERSATIONS]]
        while await retrying(functools.partial(_drop_messages, user, refs, cutoff)):
            await deleted(bench.core, user.owner)
    await bench.calendar.move_on("oldest_verbatim", user.keys.uid, oldest, ended[-1][0] if ended else cutoff)


async def _drop_messages(user: UserStore, refs: Sequence[str], cutoff: float) -> bool:
    """One batch. False if there was nothing left to drop."""
    change = user.change(await user.account())
    old = [
        each
        for each in await user.conversations(refs)
        if each.updated_at <= cutoff and each.archived < each.turns <= each.progress.summarised
    ]
    if old:
        change.deletes()
        room = MOST_TURNS
        for each in old:
            stop = min(each.turns, each.archived + room)
            emptied = dict.fromkeys(range(each.archived, stop), Turn(()))
            change.rewrite(replace(each, archived=stop), emptied, bury=False)
            if (room := room - len(emptied)) <= 0:
                break
        await change.commit()
    return bool(old)
