"""Working through one of a user's lists, a slice of time at once."""

import functools
import logging
import math
import time
from collections.abc import Awaitable, Callable

from prompt_layers.errors import EmbedderUnavailable, MemstrataError, Stale, StoreUnavailable
from prompt_layers.operations.retrying import retrying
from prompt_layers.store.tasks import BATCH_SECONDS, Task
from workers.job_context import JobContext

SLICE_SECONDS = 1.0
"""After this long a job gives way, and its user goes to the back of the queue."""
_ITEMS = 200
_SET_ASIDE_SECONDS = 900

log = logging.getLogger(__name__)


class Unfinished(MemstrataError):
    """Part of the work failed. It has been logged, and will be tried again."""


async def work_through(
    job_context: JobContext, task: Task, step: Callable[[str], Awaitable[bool]], *, hurried: bool
) -> bool:
    """True if more is left that could be done now. `step` says the same of its item, which it takes off the list.

    `hurried` takes the items that are not due yet as well.
    """
    deadline, now = time.monotonic() + SLICE_SECONDS, job_context.memory.clock()
    items = await job_context.tasks.items(task, math.inf if hurried else now + BATCH_SECONDS, _ITEMS)
    more, failed = len(items) >= _ITEMS, 0
    for done, item in enumerate(items):
        if done and time.monotonic() > deadline:
            return True
        try:
            while (left := await retrying(functools.partial(step, item))) and time.monotonic() < deadline:
                pass
        except (StoreUnavailable, EmbedderUnavailable, Stale):
            raise
        except Exception:
            # Whatever is wrong with this item, the user's others must not wait for it.
            log.exception("An item was set aside", extra={"job": task.kind})
            await job_context.tasks.postpone(task, item, now + _SET_ASIDE_SECONDS)
            failed += 1
            continue
        if left:
            await job_context.tasks.postpone(task, item, job_context.memory.clock())
            more = True
    if failed and hurried and (not more or failed == len(items)):
        raise Unfinished(f"The {task.kind} job failed on {failed} of this user's items.")
    return more
