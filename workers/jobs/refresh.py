"""All of one user's pending work, for somebody who is waiting."""

from prompt_layers.store.user import UserStore
from workers.bench import Bench
from workers.jobs import insights, retention
from workers.jobs.catch_up import LIST_JOBS, catch_up, hurry


async def run(bench: Bench, user: UserStore, *, hurried: bool) -> bool:
    # Read first: a refresh that is asked for later may be about messages that this one misses.
    ticket, _ = await bench.due.tickets(user.keys.uid)
    if await tidy(bench, user) or await hurry(bench, user, "insights", insights.run, unasked=True):
        return True
    await bench.due.answer_refresh(user.keys.uid, ticket)
    return False


async def tidy(bench: Bench, user: UserStore) -> bool:
    """A slice of everything but insights. True if more is left."""
    if await catch_up(bench, user, list(LIST_JOBS)):
        return True
    if not retention.is_set(bench.core.config):
        return False
    # What retention changes is digested and indexed again.
    return await hurry(bench, user, "retention", retention.run, unasked=True) or await catch_up(
        bench, user, ("digest", "index")
    )
