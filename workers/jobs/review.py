"""What follows a new or reworded fact: the classifiers compare it with the others, and its profile is to be tidied."""

import functools

from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import tidy
from workers.jobs.lists import work_through
from workers.jobs.reconcile import reconcile


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    task = Task(user.keys.uid, "review")
    return await work_through(job_context, task, functools.partial(_review, job_context, user, task), hurried=hurried)


async def _review(job_context: JobContext, user: UserStore, task: Task, fact_id: str) -> bool:
    """True if the fact was reworded meanwhile, and so needs another review."""
    stored = await user.facts()
    fact = next((each for each in stored if each.id == fact_id), None)
    if fact:
        await reconcile(job_context.memory, user.owner, fact, stored)
        if job_context.model and fact.source != "system":
            await tidy.plan(job_context, user, fact.scope)
    return not await job_context.tasks.strike_fact(task, fact_id, fact.text if fact else "")
