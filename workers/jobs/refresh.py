"""All of one user's pending work, for somebody who is waiting."""

import contextlib

from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import insights, retention, tidy
from workers.jobs.catch_up import LIST_JOBS, catch_up, hurry


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    # Read first: a refresh that is asked for later may be about messages that this one misses.
    ticket, _ = await job_context.tasks.tickets(user.keys.uid)
    if await all_but_insights(job_context, user):
        return True
    with contextlib.suppress(EmbedderUnavailable):  # The user stays on the nightly run's list.
        if await hurry(job_context, user, "insights", insights.run, unasked=True):
            return True
    await job_context.tasks.answer_refresh(user.keys.uid, ticket)
    return False


async def all_but_insights(job_context: JobContext, user: UserStore) -> bool:
    """A slice of the work. True if more is left."""
    if await catch_up(job_context, user, list(LIST_JOBS)):
        return True
    if job_context.model and await hurry(job_context, user, "tidy", tidy.run):
        return True
    if not retention.is_set(job_context.memory.config):
        return False
    # What retention changes is digested and indexed again.
    return await hurry(job_context, user, "retention", retention.run, unasked=True) or await catch_up(
        job_context, user, ("digest", "index")
    )
