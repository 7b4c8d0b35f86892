"""What the routes and the command line ask of the workers."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from prompt_layers.caller import Caller
from prompt_layers.operations.core import Core
from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.calendar import NIGHTLY, Calendar
from prompt_layers.store.due import Due

Progress = Callable[[int, int], None]
"""Takes how many are done, and how many there are."""


@dataclass(frozen=True, slots=True)
class Status:
    workers: int
    backlog: int
    """Tasks that are due and that no worker has taken yet."""
    oldest_due_seconds: float
    last_nightly: float | None
    tokens_today: int


async def refresh(core: Core, caller: Caller, timeout: float = 120) -> bool:
    """Has the workers do all of the user's pending work now. False if it is still under way after `timeout`."""
    due, uid = Due(core.store, core.clock), keys.uid_of(caller.owner)
    ticket = await due.ask_refresh(uid, regardless=bool(core.config.retention_days or core.config.verbatim_days))
    loop, pause = asyncio.get_running_loop(), 0.004
    deadline = loop.time() + timeout
    while ticket:
        await asyncio.sleep(pause)
        if (await due.tickets(uid))[1] >= ticket:
            break
        if loop.time() >= deadline:
            return False
        pause = min(pause * 1.15, 0.25)
    return True


async def status(core: Core) -> Status:
    calendar = Calendar(core.store, core.clock)
    backlog, waited = await Due(core.store, core.clock).backlog()
    night = await calendar.noted(NIGHTLY)
    return Status(
        await calendar.workers(), backlog, waited, float(night) if night else None, await calendar.spent_today()
    )


async def run_insights(
    core: Core, owner: Owner | None = None, *, force: bool = False, progress: Progress | None = None
) -> int:
    """The nightly run, in this process. Returns the number of users whose insights were made.

    `force` makes them however young they are, and whether or not there are new messages.
    """
    from workers import by_hand  # The jobs' imports are kept out of the proxy.

    return await by_hand.run_night(core, owner, force, progress or _unwatched)


async def reindex(core: Core, progress: Progress | None = None) -> int:
    """Indexes every conversation afresh, in this process. Returns how many there were."""
    from workers import by_hand

    return await by_hand.reindex(core, progress or _unwatched)


def _unwatched(done: int, total: int) -> None:
    pass
