"""Embedding new messages. It is a job of its own, so that summaries and facts never wait for the embedder."""

import functools

from prompt_layers.operations.job_results.conversations import mark_done
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs.lists import work_through


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    await job_context.search.purge(user.owner)
    step = functools.partial(_index, job_context, user)
    return await work_through(job_context, Task(user.keys.uid, "index"), step, hurried=hurried)


async def _index(job_context: JobContext, user: UserStore, ref: str) -> bool:
    account = await user.account()
    conversation = await user.conversation(ref)
    if conversation and await job_context.search.index(user.owner, ref):
        return True
    await mark_done(user, account, ref, conversation, "index")
    return False
