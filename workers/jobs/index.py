"""Embedding new messages. It is a job of its own, so that summaries and facts never wait for the embedder."""

import functools

from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.bench import Bench
from workers.jobs.lists import work_through


async def run(bench: Bench, user: UserStore, *, hurried: bool) -> bool:
    await bench.recall.purge(user.owner)
    step = functools.partial(_index, bench, user)
    return await work_through(bench, Task(user.keys.uid, "index"), step, hurried=hurried)


async def _index(bench: Bench, user: UserStore, ref: str) -> bool:
    account, conversation = await user.account(), await user.conversation(ref)
    if conversation and await bench.recall.index(user.owner, ref):
        return True
    change = user.change(account)
    change.settle(ref, conversation.revision if conversation else 0, "index")
    await change.commit()
    return False
