"""How long a deletion holds Redis at a time: `python -m benchmarks.holding`.

Each row fills a user with 40,000 messages, deletes, and reads the longest command from Redis's slow log.
"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.facts import saving
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.records import Owner
from proxy.server.embedded.lease import lease

MESSAGES = 40_000
REPLY = "The committee reviewed the harbour budget and asked for another draft. " * 15


async def fill(context: MemoryContext, caller: Caller, conversations: int) -> None:
    for number in range(conversations):
        messages = []
        for turn in range(MESSAGES // conversations // 2):
            messages.append(PostedMessage("user", f"I live in Zebulon. What about draft {number}-{turn}?"))
            messages.append(PostedMessage("assistant", REPLY))
        await put_conversation(context, caller, Posted(messages, f"chat-{number}"))


async def delete_fact(context: MemoryContext, caller: Caller) -> object:
    return await deleting.delete_fact(
        context, caller, (await saving.add_fact(context, caller, "I live in Zebulon.")).id
    )


DELETIONS: dict[str, Callable[[MemoryContext, Caller], Awaitable[object]]] = {
    "A fact that every turn states": delete_fact,
    "A topic that takes every turn": lambda context, caller: deleting.forget(context, caller, "draft"),
    "One conversation": lambda context, caller: deleting.delete_conversation(context, caller, "chat-0"),
    "The user": erasing.erase,
}


async def longest_milliseconds(context: MemoryContext, work: Awaitable[object]) -> float:
    async with context.store.session() as redis:
        await redis.config_set("slowlog-log-slower-than", 500)
        await redis.config_set("slowlog-max-len", 100_000)
        await redis.slowlog_reset()
    await work
    async with context.store.session() as redis:
        entries = await redis.slowlog_get(100_000)
    # The journal's rewrite is the purge, whose fork is Redis's own cost.
    ours = [each["duration"] for each in entries if not each["command"].upper().startswith(b"BGREWRITEAOF")]
    return float(max(ours, default=0)) / 1000


async def measure(url: str, folder: Path) -> None:
    context = await MemoryContext.connect(Config(redis_url=url, data_dir=folder, embedder="none"))
    print("| Deleted | Conversations | Longest command of filling | Of deleting | In all |\n|---|--:|--:|--:|--:|")
    for conversations in (2, 20_000):
        for name, deletion in DELETIONS.items():
            caller = Caller(Owner("default", f"{name} {conversations}"))
            filling = await longest_milliseconds(context, fill(context, caller, conversations))
            began = time.monotonic()
            deleting = await longest_milliseconds(context, deletion(context, caller))
            took = time.monotonic() - began
            print(f"| {name} | {conversations:,} | {filling:.0f} ms | {deleting:.0f} ms | {took:.1f} s |", flush=True)
            await erasing.erase(context, caller)
    await context.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        asyncio.run(measure(held.url, Path(folder)))


if __name__ == "__main__":
    main()
