"""Doing a user's listed work now, ahead of its turn."""

import asyncio
from collections.abc import Sequence

from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.store.tasks import Kind, Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import digest, index, propose, review
from workers.jobs.leases import Job, attempt

LIST_JOBS: dict[Kind, Job] = {"digest": digest.run, "index": index.run, "model": propose.run, "review": review.run}
"""In the order in which they feed each other."""


async def catch_up(job_context: JobContext, user: UserStore, kinds: Sequence[Kind]) -> bool:
    """One slice of each job, as long as the one before it got done. True if more is left."""
    for kind in kinds:
        if kind == "model" and job_context.model is None:
            continue
        if kind == "index" and _embedder_missing(job_context):
            continue
        try:
            if await hurry(job_context, user, kind, LIST_JOBS[kind]):
                return True
        except EmbedderUnavailable:
            continue  # The conversations stay on the list, and all else can be done without their vectors.
    return False


async def hurry(job_context: JobContext, user: UserStore, kind: Kind, job: Job, *, unasked: bool = False) -> bool:
    """Runs a slice of the job, after any other worker that is at it. True if more is left."""
    task, pause = Task(user.keys.uid, kind), 0.003
    while (result := await attempt(job_context, task, job, user, hurried=True, unasked=unasked)) == "taken":
        if pause > 0.5:
            return True  # Others may be waiting for this lane.
        await asyncio.sleep(pause)
        pause *= 1.5
    return result == "more"


def _embedder_missing(job_context: JobContext) -> bool:
    """Its download has failed. The worker keeps trying by itself, and nobody should wait for each try."""
    embedder = job_context.search.embedder
    return embedder is not None and not embedder.ready and job_context.search.state().endswith("unavailable")
