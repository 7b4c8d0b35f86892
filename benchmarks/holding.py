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
from prompt_layers.operations import facts, forgetting
from prompt_layers.operations.core import Core
from prompt_layers.operations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.records import Owner
from proxy.cli.embedded.lease import lease

MESSAGES = 40_000
REPLY = "The committee reviewed the harbour budget and asked for another draft. " * 15


async def fill(core: Core, caller: Caller, conversations: int) -> None:
    for number in range(conversations):
        messages = []
        for turn in range(MESSAGES // conversations // 2):
            messages.append(PostedMessage("user", f"I live in Zebulon. What about draft {number}-{turn}?"))
            messages.append(PostedMessage("assistant", REPLY))
        await put_conversation(core, caller, Posted(messages, f"chat-{number}"))


async def delete_fact(core: Core, caller: Caller) -> object:
    return await forgetting.delete_fact(core, caller, (await facts.add_fact(core, caller, "I live in Zebulon.")).id)


DELETIONS: dict[str, Callable[[Core, Caller], Awaitable[object]]] = {
    "A fact that every turn states": delete_fact,
    "A topic that takes every turn": lambda core, caller: forgetting.forget(core, caller, "draft"),
    "One conversation": lambda core, caller: forgetting.delete_conversation(core, caller, "chat-0"),
    "The user": forgetting.erase,
}


async def longest_milliseconds(core: Core, work: Awaitable[object]) -> float:
    async with core.store.session() as redis:
        await redis.config_set("slowlog-log-slower-than", 500)
        await redis.config_set("slowlog-max-len", 100_000)
        await redis.slowlog_reset()
    await work
    async with core.store.session() as redis:
        entries = await redis.slowlog_get(100_000)
    # The journal's rewrite is the purge, whose fork is Redis's own cost.
    ours = [each["duration"] for each in entries if not each["command"].upper().startswith(b"BGREWRITEAOF")]
    return float(max(ours, default=0)) / 1000


async def measure(url: str, folder: Path) -> None:
    core = await Core.connect(Config(redis_url=url, data_dir=folder, embedder="none"))
    print("| Deleted | Conversations | Longest command of filling | Of deleting | In all |\n|---|--:|--:|--:|--:|")
    for conversations in (2, 20_000):
        for name, deletion in DELETIONS.items():
            caller = Caller(Owner("default", f"{name} {conversations}"))
            filling = await longest_milliseconds(core, fill(core, caller, conversations))
            began = time.monotonic()
            deleting = await longest_milliseconds(core, deletion(core, caller))
            took = time.monotonic() - began
            print(f"| {name} | {conversations:,} | {filling:.0f} ms | {deleting:.0f} ms | {took:.1f} s |", flush=True)
            await forgetting.erase(core, caller)
    await core.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        asyncio.run(measure(held.url, Path(folder)))


if __name__ == "__main__":
    main()
