"""What the routes and the command line ask of the workers."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.task_queue import TaskQueue
from prompt_layers.store.worker_state import NIGHTLY, WorkerState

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


async def refresh(context: MemoryContext, caller: Caller, timeout: float = 120) -> bool:
    """Has the workers do all of the user's pending work now. False if it is still under way after `timeout`."""
    due, uid = TaskQueue(context.store, context.clock), keys.uid_of(caller.owner)
    ticket = await due.ask_refresh(uid, regardless=bool(context.config.retention_days or context.config.verbatim_days))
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


async def status(context: MemoryContext) -> Status:
    worker_state = WorkerState(context.store, context.clock)
    backlog, waited = await TaskQueue(context.store, context.clock).backlog()
    night = await worker_state.noted(NIGHTLY)
    return Status(
        await worker_state.workers(), backlog, waited, float(night) if night else None, await worker_state.spent_today()
    )


async def run_insights(
    context: MemoryContext, owner: Owner | None = None, *, force: bool = False, progress: Progress | None = None
) -> int:
    """The nightly run, in this process. Returns the number of users whose insights were made.

    `force` makes them however young they are, and whether or not there are new messages.
    """
    from workers import manual_runs

    return await manual_runs.run_night(context, owner, force, progress or _unwatched)


async def run_refresh(
    context: MemoryContext, owner: Owner | None, *, reread: bool = False, progress: Progress | None = None
) -> int:
    """Does the pending work of one user or of all, in this process.

    Returns how many conversations still wait for the worker model. With `reread` it reads all of them again.
    """
    from workers import manual_runs

    return await manual_runs.run_refresh(context, owner, reread, progress or _unwatched)


async def reread_cost(context: MemoryContext, owner: Owner | None) -> tuple[int, int]:
    """How many conversations the worker model would read, and about how many tokens that would take."""
    from workers import manual_runs

    return await manual_runs.reread_cost(context, owner)


async def reindex(context: MemoryContext, progress: Progress | None = None) -> int:
    """Indexes every conversation afresh, in this process. Returns how many there were."""
    from workers import manual_runs

    return await manual_runs.reindex(context, progress or _unwatched)


def _unwatched(done: int, total: int) -> None:
    pass
