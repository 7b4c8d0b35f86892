"""Redis's memory for stored messages: `python -m benchmarks.memory [--messages 1000000]`.

Conversations go through the operation that imports use, and then through the workers' own jobs for summaries, facts
and vectors. That takes hours for a million, so only `--distinct` messages go this way, and Redis then copies their
users' keys to new users until it holds them all. A copy shares no memory with its source.
"""

import argparse
import asyncio
import contextlib
import tempfile
from collections import Counter
from pathlib import Path

import uvloop

from benchmarks.rig.copies import copy_user
from benchmarks.rig.talk import Talk
from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.records import Owner
from proxy.server.embedded.lease import lease
from workers.job_context import JobContext
from workers.jobs import digest, index

_AT_ONCE = 4


async def fill(job_context: JobContext, users: range, conversations: int, messages: int) -> None:
    context, talk = job_context.memory, Talk(users.start)
    for number in users:
        caller = Caller(Owner("default", f"user{number}"))
        for at in range(conversations):
            began = context.clock() - 86_400 * (conversations - at)
            said = [
                PostedMessage("assistant" if part % 2 else "user", talk.message(topic=at), None, began + part / 7)
                for part in range(messages)
            ]
            await put_conversation(context, caller, Posted(said, created_at=began))
        for job in (digest.run, index.run):
            while await job(job_context, context.store.user(caller.owner), hurried=True):
                pass


async def measure(config: Config, users: int, distinct: int, conversations: int, messages: int) -> None:
    context = await MemoryContext.connect(config)
    async with contextlib.aclosing(JobContext.around(context)) as job_context:
        assert job_context.search.embedder
        job_context.search.embedder.load()
        await asyncio.gather(
            *(fill(job_context, range(at, distinct, _AT_ONCE), conversations, messages) for at in range(_AT_ONCE))
        )
    redis, shares = context.store.redis, Counter[str]()
    async for key in redis.scan_iter("ms:*:*:*", count=10_000):
        shares[key.decode().split(":")[3]] += await redis.memory_usage(key, samples=0)
    for number in range(distinct):
        await copy_user(context, f"user{number}", [f"user{at}" for at in range(number + distinct, users, distinct)])

    total, pipeline = users * conversations * messages, redis.pipeline(transaction=False)
    for key in await redis.keys("ms:*:v:*"):
        pipeline.llen(key)
    assert 2 * sum(await pipeline.execute()) == total, "Some messages have no vector."
    memory, version = await redis.info("memory"), (await redis.info("server"))["redis_version"]
    print(f"{total:,} messages of {users:,} users, in conversations of {messages}, on Redis {version}")
    print(f"Used: {memory['used_memory'] / 1e6:,.0f} MB, {memory['used_memory'] / total:,.0f} bytes a message")
    print(f"Resident: {memory['used_memory_rss'] / 1e6:,.0f} MB")
    print("By key:", ", ".join(f"{name} {size / shares.total():.1%}" for name, size in shares.most_common(6)))
    await context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--distinct", type=int, default=5_000)
    parser.add_argument("--length", type=int, default=20, help="messages in a conversation, an even number")
    parser.add_argument("--conversations", type=int, default=25, help="of each user")
    options = parser.parse_args()
    users, distinct = (
        count // options.length // options.conversations for count in (options.messages, options.distinct)
    )
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        config = Config(redis_url=held.url, data_dir=Path(folder))
        uvloop.run(measure(config, users, min(users, distinct), options.conversations, options.length))


if __name__ == "__main__":
    main()
