"""Dropping the messages of old conversations, and keeping what was derived from them."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.context import MemoryContext
from prompt_layers.operations.forgetting.deletion import deleted
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Turn
from prompt_layers.store.change import MOST_TURNS
from prompt_layers.store.user import UserStore


async def archive_conversations(context: MemoryContext, user: UserStore, refs: Sequence[str], cutoff: float) -> None:
    """Takes those that ended before `cutoff` and have been summarised."""
    while await retrying(functools.partial(_drop_messages, user, refs, cutoff)):
        await deleted(context, user.owner)


async def _drop_messages(user: UserStore, refs: Sequence[str], cutoff: float) -> bool:
    """One batch. False if there was nothing left to drop."""
    change = user.change(await user.account())
    old = [
        each
        for each in await user.conversations(refs)
        if each.updated_at <= cutoff
        and each.archived < each.turns <= min(each.progress.summarised, each.progress.analysed)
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
