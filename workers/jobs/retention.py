"""RETENTION_DAYS deletes old conversations. VERBATIM_DAYS drops their messages, and keeps what was derived."""

import math

from prompt_layers.config import Config
from prompt_layers.operations.forgetting.archiving import archive_conversations
from prompt_layers.operations.forgetting.deleting import expire_conversations
from prompt_layers.store.user import UserStore
from prompt_layers.store.worker_state import Index
from workers.job_context import JobContext
from workers.jobs.catch_up import catch_up

_CONVERSATIONS = 100
_DAY = 86_400


def is_set(config: Config) -> bool:
    return bool(config.retention_days or config.verbatim_days)


async def users_due(job_context: JobContext) -> list[str]:
    found = [await job_context.worker_state.users_by(index, cutoff) for index, cutoff in _cutoffs(job_context).items()]
    return sorted({uid for uids in found for uid in uids})


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    for index, cutoff in _cutoffs(job_context).items():
        oldest = await job_context.worker_state.entry(index, user.keys.uid)
        if oldest is not None and oldest <= cutoff:
            await (_delete if index == "oldest" else _archive)(job_context, user, oldest, cutoff)
            return True
    return False


def _cutoffs(job_context: JobContext) -> dict[Index, float]:
    config, now = job_context.memory.config, job_context.memory.clock()
    days: dict[Index, float | None] = {"oldest": config.retention_days, "oldest_verbatim": config.verbatim_days}
    return {index: now - age * _DAY for index, age in days.items() if age}


async def _delete(job_context: JobContext, user: UserStore, oldest: float, cutoff: float) -> None:
    ended = await job_context.worker_state.ended_between(user.keys.uid, -math.inf, cutoff, _CONVERSATIONS)
    if conversations := await user.conversations([ref for _, ref in ended[:_CONVERSATIONS]]):
        await expire_conversations(job_context.memory, user.owner, conversations, cutoff)
    if not ended:
        await job_context.worker_state.move_on("oldest", user.keys.uid, oldest, cutoff)


async def _archive(job_context: JobContext, user: UserStore, oldest: float, cutoff: float) -> None:
    # Messages that have not been read yet would leave nothing behind.
    if await catch_up(job_context, user, ("digest", "model")):
        return
    ended = await job_context.worker_state.ended_between(user.keys.uid, oldest, cutoff, _CONVERSATIONS)
    for start in range(0, len(ended), _CONVERSATIONS):
        refs = [ref for _, ref in ended[start : start + _CONVERSATIONS]]
        await archive_conversations(job_context.memory, user, refs, cutoff)
    await job_context.worker_state.move_on("oldest_verbatim", user.keys.uid, oldest, ended[-1][0] if ended else cutoff)
