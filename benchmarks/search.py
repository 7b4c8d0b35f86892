"""The time that one search takes, from the query's text to its hits, for one user with a generated history.

    python -m benchmarks.search [--sizes 1000 10000 100000] [--searches 500]

Messages have about 300 bytes, with words drawn by Zipf's law. Their stored vectors are random, since an exact search
takes the same time whatever they are; each query is embedded by the real model. Redis runs on this machine.
"""

import argparse
import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from itertools import accumulate

import numpy as np

from benchmarks.indexed import fresh_recall
from prompt_layers.caller import Caller
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.conversations.search import search
from prompt_layers.records import Owner
from prompt_layers.search import passages
from prompt_layers.search.service import SearchService

MESSAGES_A_CONVERSATION = 20
WORDS = 30_000
WIDTH = 384


class Writer:
    def __init__(self) -> None:
        self._chance = random.Random(0)
        syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
        self._words = ["".join(self._chance.choices(syllables, k=2 + (at > 300))) for at in range(WORDS)]
        self._weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
        self._written: list[str] = []

    def text(self, words: int) -> str:
        self._written.append(" ".join(self._chance.choices(self._words, cum_weights=self._weights, k=words)))
        return self._written[-1]

    def query(self) -> str:
        """Four words of some message, so that there is always something to find."""
        return f"What did you say about {' '.join(self._chance.sample(self._chance.choice(self._written).split(), 4))}?"


async def fill(recall: SearchService, caller: Caller, writer: Writer, size: int) -> None:
    user, chance = recall.context.store.user(caller.owner), np.random.default_rng(0)
    assert recall.index_name
    for number in range(size // MESSAGES_A_CONVERSATION):
        turns = [(writer.text(52) + "?", writer.text(52) + ".") for _ in range(MESSAGES_A_CONVERSATION // 2)]
        messages = [each for q, a in turns for each in (PostedMessage("user", q), PostedMessage("assistant", a))]
        posted = Posted(messages, created_at=time.time() - 3_600 * number)
        conversation = (await put_conversation(recall.context, caller, posted)).conversation
        vectors = [passages.pack(each, chance.integers(-127, 128, (2, WIDTH), np.int8)) for each in turns]
        change = user.change(await user.account())
        change.put_vectors(conversation, 0, vectors, recall.index_name)
        await change.commit()


async def timed(recall: SearchService, caller: Caller, writer: Writer) -> float:
    query, began = writer.query(), time.perf_counter()
    hits = await search(recall, caller, query)
    assert hits, query
    return (time.perf_counter() - began) * 1000


async def with_stalls(work: Callable[[], Awaitable[float]]) -> tuple[float, float]:
    """Also the longest that another task of the event loop, such as a stream, had to wait meanwhile."""
    task, longest = asyncio.ensure_future(work()), 0.0
    while not task.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, (time.perf_counter() - began - 0.001) * 1000)
    return task.result(), longest


async def measure(recall: SearchService, writer: Writer, size: int, searches: int) -> str:
    caller = Caller(Owner("benchmark", str(size)))
    await fill(recall, caller, writer, size)
    await timed(recall, caller, writer)

    async def cold() -> float:
        empty = SearchService(recall.context)
        empty.embedder = recall.embedder
        return await timed(empty, caller, writer)

    colds, stalls = zip(*[await with_stalls(cold) for _ in range(3)], strict=True)
    warm = [await timed(recall, caller, writer) for _ in range(searches)]
    after_message: list[float] = []
    said: list[PostedMessage] = []
    for _ in range(searches // 5):
        said = [*said[: len(said) % MESSAGES_A_CONVERSATION], PostedMessage("user", writer.text(52))]
        name = f"live-{len(after_message) // MESSAGES_A_CONVERSATION}"
        await put_conversation(recall.context, caller, Posted(said, id=name))
        after_message.append(await timed(recall, caller, writer))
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
        for size in options.sizes:
            print(await measure(recall, Writer(), size, options.searches), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
