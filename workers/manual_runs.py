"""The workers' jobs, run by a command. They take the same leases, so workers may be running meanwhile."""

import contextlib
import math
import sys
from collections.abc import Callable

from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from prompt_layers.store.worker_state import NIGHTLY
from workers.job_context import JobContext
from workers.jobs import insights, refresh, reread, retention
from workers.jobs.catch_up import hurry
from workers.jobs.lists import Unfinished


async def run_night(
    context: MemoryContext, owner: Owner | None, force: bool, progress: Callable[[int, int], None]
) -> int:
    async with contextlib.aclosing(JobContext.around(context)) as job_context:
        began = context.clock()
        if force:
            due = {keys.uid_of(owner)} if owner else set(await context.store.uids())
        else:
            due = set(await job_context.worker_state.users_by("fresh", insights.due_before(job_context)))
        uids = [keys.uid_of(owner)] if owner else sorted(due | set(await retention.users_due(job_context)))
        made = failed = 0
        for done, uid in enumerate(uids):
            progress(done, len(uids))
            if found := await context.store.owner_of(uid):
                try:
                    await _one_user(job_context, context.store.user(found), make_insights=uid in due)
                    made += uid in due
                except Unfinished:
                    failed += 1
        progress(len(uids), len(uids))
        if failed:
            raise Unfinished(f"The work of {failed} of {len(uids)} users failed; the log above says why.")
        if owner is None:
            await job_context.worker_state.note(NIGHTLY, repr(began))
        return made


async def _one_user(job_context: JobContext, user: UserStore, *, make_insights: bool) -> None:
    while await refresh.all_but_insights(job_context, user):
        pass
    while make_insights and await hurry(job_context, user, "insights", insights.remake, unasked=True):
        pass


async def run_refresh(
    context: MemoryContext, owner: Owner | None, rereads: bool, progress: Callable[[int, int], None]
) -> int:
    async with contextlib.aclosing(JobContext.around(context)) as job_context:
        users = await _users(context, owner)
        waiting = 0
        for done, user in enumerate(users):
            progress(done, len(users))
            if rereads:
                await reread.list_conversations(user)
                await _one_user(job_context, user, make_insights=False)
                await reread.list_profiles(job_context, user)
            while await refresh.run(job_context, user, hurried=True):
                pass
            if job_context.model:
                waiting += len(await job_context.tasks.items(Task(user.keys.uid, "model"), math.inf, sys.maxsize))
        progress(len(users), len(users))
        return waiting


async def reread_cost(context: MemoryContext, owner: Owner | None) -> tuple[int, int]:
    if not context.config.worker_model:
        raise BadConfig("Only a worker model can read conversations again. Set MEMSTRATA_WORKER_MODEL.")
    costs = [await reread.cost(context, user) for user in await _users(context, owner)]
    return sum(conversations for conversations, _ in costs), sum(tokens for _, tokens in costs)


async def _users(context: MemoryContext, owner: Owner | None) -> list[UserStore]:
    if owner:
        return [context.store.user(owner)]
    accounts = await context.store.accounts(await context.store.uids())
    return [context.store.user(account.owner) for account, _, _ in accounts]


async def reindex(context: MemoryContext, progress: Callable[[int, int], None]) -> int:
    async with contextlib.aclosing(JobContext.around(context)) as job_context:
        if job_context.search.index_name is None:
            raise BadConfig("MEMSTRATA_EMBEDDER is none, and keyword search has no index to rebuild.")
        accounts = await context.store.accounts(await context.store.uids())
        done, total = 0, sum(conversations for _, conversations, _ in accounts)
        for account, _, _ in accounts:
            for ref in await context.store.user(account.owner).changed_since():
                progress(min(done, total), total)
                await _rebuild(job_context, account.owner, ref)
                done += 1
        progress(total, total)
        return done


async def _rebuild(job_context: JobContext, owner: Owner, ref: str) -> None:
    more = await retrying(lambda: job_context.search.index(owner, ref, rebuild=True))
    while more:
        more = await retrying(lambda: job_context.search.index(owner, ref))
