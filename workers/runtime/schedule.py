"""What is done once for all workers: the nightly run, and listing everything for a new model.

Each only marks tasks as due, and can be repeated without harm. The workers then share those tasks like any others.
"""

import logging
from datetime import datetime, time, timedelta

from prompt_layers.store.tasks import Kind, Task
from prompt_layers.store.worker_state import NIGHTLY
from workers.job_context import JobContext
from workers.jobs import insights, retention

_INDEX = "index"
_ANALYZER = "analyzer"
_DUTY_SECONDS = 60

log = logging.getLogger(__name__)


def last_night(at: str, now: float) -> float:
    """The latest moment up to `now` at which this machine's clock showed that time."""
    hour, minute = map(int, at.split(":"))
    today = datetime.fromtimestamp(now).astimezone().date()
    moments = (datetime.combine(today - timedelta(days), time(hour, minute)).timestamp() for days in range(3))
    return next(moment for moment in moments if moment <= now)


async def start_night(job_context: JobContext) -> int:
    """Marks the users who are due, unless that has been done since INSIGHTS_AT last passed. Returns how many tasks."""
    worker_state, now = job_context.worker_state, job_context.memory.clock()
    night = last_night(job_context.memory.config.insights_at, now)
    if float(await worker_state.noted(NIGHTLY) or 0) >= night:
        return 0
    # If this worker dies before it has made its note, another volunteers a minute later.
    if not await worker_state.volunteer(f"{NIGHTLY}:{night:.0f}", _DUTY_SECONDS):
        return 0
    tasks = [Task(uid, "insights") for uid in await worker_state.users_by("fresh", insights.due_before(job_context))]
    tasks += [Task(uid, "retention") for uid in await retention.users_due(job_context)]
    await worker_state.mark(tasks)
    await worker_state.note(NIGHTLY, repr(now))
    log.info("The nightly run has begun", extra={"tasks": len(tasks)})
    return len(tasks)


async def follow_models(job_context: JobContext) -> None:
    """Lists what was stored before this embedder or the analyzer came. Call it once, at start."""
    worker_state = job_context.worker_state
    index = job_context.search.index_name or ""
    kinds: list[Kind] = []
    if await worker_state.noted(_ANALYZER) is None:
        kinds += ["review", "digest"]
    if index and await worker_state.noted(_INDEX) != index:
        kinds.append("index")
    for uid in await job_context.memory.store.uids() if kinds else ():
        for kind in kinds:
            await worker_state.list_everything(Task(uid, kind))
    await worker_state.note(_INDEX, index)
    await worker_state.note(_ANALYZER, "1")
