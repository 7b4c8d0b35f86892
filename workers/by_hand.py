"""The workers' jobs, run by a command. They take the same leases, so workers may be running meanwhile."""

import contextlib
from collections.abc import Callable

from prompt_layers.errors import BadConfig
from prompt_layers.operations.core import Core, retrying
from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.calendar import NIGHTLY
from prompt_layers.store.user import UserStore
from workers.bench import Bench
from workers.jobs import insights, refresh, retention
from workers.jobs.catch_up import hurry
from workers.jobs.lists import Unfinished


async def run_night(core: Core, owner: Owner | None, force: bool, progress: Callable[[int, int], None]) -> int:
    async with contextlib.aclosing(Bench.around(core)) as bench:
        began = core.clock()
        if force:
            due = {keys.uid_of(owner)} if owner else set(await core.store.uids())
        else:
            due = set(await bench.calendar.users_by("fresh", insights.due_before(bench)))
        uids = [keys.uid_of(owner)] if owner else sorted(due | set(await retention.users_due(bench)))
        made = failed = 0
        for done, uid in enumerate(uids):
            progress(done, len(uids))
            if found := await core.store.owner_of(uid):
                try:
                    await _one_user(bench, core.store.user(found), make_insights=uid in due)
                    made += uid in due
                except Unfinished:
                    failed += 1
        progress(len(uids), len(uids))
        if failed:
            raise Unfinished(f"The work of {failed} of {len(uids)} users failed; the log above says why.")
        if owner is None:
            await bench.calendar.note(NIGHTLY, repr(began))
        return made


async def _one_user(bench: Bench, user: UserStore, *, make_insights: bool) -> None:
    while await refresh.tidy(bench, user):
        pass
    while make_insights and await hurry(bench, user, "insights", insights.remake, unasked=True):
        pass


async def reindex(core: Core, progress: Callable[[int, int], None]) -> int:
    async with contextlib.aclosing(Bench.around(core)) as bench:
        if bench.recall.index_name is None:
            raise BadConfig("MEMSTRATA_EMBEDDER is none, and keyword search has no index to rebuild.")
        accounts = await core.store.accounts(await core.store.uids())
        done, total = 0, sum(conversations for _, conversations, _ in accounts)
        for account, _, _ in accounts:
            for ref in await core.store.user(account.owner).changed_since():
                progress(min(done, total), total)
                await _rebuild(bench, account.owner, ref)
                done += 1
        progress(total, total)
        return done


async def _rebuild(bench: Bench, owner: Owner, ref: str) -> None:
    more = await retrying(lambda: bench.recall.index(owner, ref, rebuild=True))
    while more:
        more = await retrying(lambda: bench.recall.index(owner, ref))
