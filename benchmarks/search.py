"""The time that one search takes, from the query's text to its hits, for one user with a generated history.

    python -m benchmarks.search [--sizes 1000 10000 100000] [--searches 500]

Replies have 2 to 4 KB (see long_history.py). Each query is embedded by the real model. Redis runs on this machine.
"""

import argparse
import asyncio
import time
from collections.abc import Awaitable, Callable

import numpy as np

from benchmarks.indexed import fresh_recall
from benchmarks.long_history import QUESTION_BYTES, LongHistory
from prompt_layers.caller import Caller
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.conversations.search import search
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService

MESSAGES_A_CONVERSATION = 20


async def timed(recall: SearchService, caller: Caller, history: LongHistory) -> float:
    query = f"What did you say about {history.text(40)}"
    began = time.perf_counter()
    await search(recall, caller, query)
    return (time.perf_counter() - began) * 1000


async def with_stalls(work: Callable[[], Awaitable[float]]) -> tuple[float, float]:
    """Also the longest that another task of the event loop, such as a stream, had to wait meanwhile."""
    task, longest = asyncio.ensure_future(work()), 0.0
    while not task.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, (time.perf_counter() - began - 0.001) * 1000)
    return task.result(), longest


async def measure(recall: SearchService, history: LongHistory, size: int, searches: int) -> str:
    caller = Caller(Owner("benchmark", str(size)))
    await history.store(caller.owner, size)
    await timed(recall, caller, history)

    async def cold() -> float:
        empty = SearchService(recall.context)
        empty.embedder = recall.embedder
        return await timed(empty, caller, history)

    colds, stalls = zip(*[await with_stalls(cold) for _ in range(3)], strict=True)
    warm = [await timed(recall, caller, history) for _ in range(searches)]
    after_message: list[float] = []
    said: list[PostedMessage] = []
    for _ in range(searches // 5):
        said = [*said[: len(said) % MESSAGES_A_CONVERSATION], PostedMessage("user", history.text(QUESTION_BYTES))]
        name = f"live-{len(after_message) // MESSAGES_A_CONVERSATION}"
        await put_conversation(recall.context, caller, Posted(said, id=name))
        after_message.append(await timed(recall, caller, history))
    figures = (*np.percentile(warm, [50, 99]), *np.percentile(after_message, [50, 99]), np.median(colds), max(stalls))
    return f"| {size:,} | " + " | ".join(f"{each:.1f}" if each < 100 else f"{each:,.0f}" for each in figures) + " |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--searches", type=int, default=500)
    options = parser.parse_args()
    print("Milliseconds:\n")
    print("| Messages | Warm p50 | Warm p99 | After a new message p50 | p99 | Cold | Longest stall while cold |")
    print("|---|---|---|---|---|---|---|")
    async with fresh_recall() as recall:
        history = LongHistory(recall)
        for size in options.sizes:
            print(await measure(recall, history, size, options.searches), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
