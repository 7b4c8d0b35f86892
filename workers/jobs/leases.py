"""Running a job under its task's lease, and what happens when it fails."""

import asyncio
import contextlib
import logging
from typing import Literal, Protocol

from prompt_layers.errors import EmbedderUnavailable, StoreUnavailable
from prompt_layers.store.task_queue import Lease
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext

LONGEST_JOB_SECONDS = 1_800
Result = Literal["done", "more", "taken"]

log = logging.getLogger(__name__)


class Job(Protocol):
    async def __call__(self, job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
        """True if more is left. `hurried`: somebody is waiting, so nothing is put off until a better time."""


def rest_after(failures: int) -> float:
    """5 s, 20 s, 80 s and so on, up to an hour."""
    return float(min(5 * 4 ** min(failures - 1, 5), 3_600)) if failures > 0 else 0


async def attempt(
    job_context: JobContext,
    task: Task,
    job: Job,
    user: UserStore | None = None,
    *,
    hurried: bool = False,
    unasked: bool = False,
) -> Result:
    """Raises what the job raised, once the task has been put off. "taken": another worker is at it."""
    lease = await job_context.tasks.begin(task, unasked=unasked)
    if not isinstance(lease, Lease):
        return "done" if lease == "idle" else "taken"
    renewing = asyncio.create_task(_renew(job_context, lease))
    more, failed = True, False
    try:
        if lease.attempt > 2:
            # It may be this job that kills its workers. Then its next try must come later each time as well.
            await job_context.tasks.renew(lease, rest_after(lease.attempt))
        if user is None and (owner := await job_context.memory.store.owner_of(task.uid)):
            user = job_context.memory.store.user(owner)
        if user is None:
            await job_context.tasks.abandon(task)
            more = False
        else:
            async with asyncio.timeout(LONGEST_JOB_SECONDS):
                more = await job(job_context, user, hurried=hurried)
    except Exception:
        failed = True
        raise
    finally:
        renewing.cancel()
        # If Redis is away, the lease runs out by itself.
        with contextlib.suppress(StoreUnavailable):
            await job_context.tasks.finish(
                lease, failed=failed, again=more, wait=rest_after(lease.attempt) if failed else 0
            )
    return "more" if more else "done"


async def attempt_and_log(job_context: JobContext, task: Task, job: Job) -> None:
    try:
        await attempt(job_context, task, job)
    except StoreUnavailable as error:
        log.warning("A job was put off: %s", error, extra={"job": task.kind})
    except EmbedderUnavailable:
        log.warning("A job was put off: the embedder cannot be used", extra={"job": task.kind})
    except Exception:
        log.exception("A job failed, and will be tried again", extra={"job": task.kind, "uid": task.uid})


async def _renew(job_context: JobContext, lease: Lease) -> None:
    """A lost lease does not stop the job. Its writes are guarded, so of two runs only one lands."""
    while True:
        await asyncio.sleep(job_context.tasks.lease_seconds / 4)
        with contextlib.suppress(StoreUnavailable):
            await job_context.tasks.renew(lease, rest_after(lease.attempt) if lease.attempt > 2 else 0)
