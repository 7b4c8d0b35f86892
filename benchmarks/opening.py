"""What a long history costs the proxy: a cold search, the process's growth, and a warm opening beside LiteLLM's proxy.

    python -m benchmarks.opening [--sizes 10000 100000] [--openings 100] [--without-litellm]

Needs Linux, and uv for installing LiteLLM's proxy outside the checkout. The worker is suspended meanwhile.
"""

import argparse
import asyncio
import contextlib
import os
import signal
import statistics
from collections.abc import Mapping
from pathlib import Path

import platformdirs
import uvloop

from benchmarks.gateways import rivals
from benchmarks.long_history import LongHistory
from benchmarks.rig.client import Line, Target
from benchmarks.rig.servers import Memstrata, cpu_seconds, memstrata, mock_upstream, resident_megabytes
from benchmarks.rig.talk import Chat, Talk
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService

_PAUSE_SECONDS = 0.01
_WARMING_OPENINGS = 10
_HEADING = (
    "| Messages | Redis per message, bytes | CPU for a cold search, s | Added proxy memory, MB "
    "| A warm first turn adds, ms | LiteLLM's proxy adds, ms | First turns with history |\n"
    "|--:|--:|--:|--:|--:|--:|--:|"
)
_QUERY = {"query": "Why is my sourdough starter too slow?"}


async def median_milliseconds(targets: Mapping[str, Target], talk: Talk, openings: int) -> dict[str, float]:
    """Each request opens a conversation with 300 bytes. The targets take turns."""
    lines = {name: await Line.to(target) for name, target in targets.items()}
    times: dict[str, list[float]] = {name: [] for name in targets}
    for _ in range(_WARMING_OPENINGS + openings):
        for name, line in lines.items():
            await asyncio.sleep(_PAUSE_SECONDS)
            times[name].append((await line.ask(Chat(talk, stream=False))).last_byte)
    for line in lines.values():
        line.close()
    return {name: statistics.median(each[_WARMING_OPENINGS:]) for name, each in times.items()}


def share_with_history(ours: Memstrata, user: str) -> float:
    """Of the last openings. One that waited too long went without, and its time says nothing."""
    records = ours.call(f"/debug/requests?limit={_WARMING_OPENINGS}", user)["data"]
    shown = [ours.call(f"/debug/requests/{each['id']}", user)["layers"] for each in records]
    return statistics.fmean(any(layer["name"] == "related_history" for layer in layers) for layers in shown)


async def measure(ours: Memstrata, others: Mapping[str, Target], sizes: list[int], openings: int) -> None:
    talk = Talk(seed=1)
    for user in ("warming", *map(str, sizes)):
        ours.add_user(user, talk)
    os.kill(ours.pid("worker"), signal.SIGSTOP)
    proxy = ours.pid("proxy")
    context = await MemoryContext.connect(Config(redis_url=ours.redis_url))
    history = LongHistory(SearchService(context))
    ours.call("/v1/memory/search", "warming", _QUERY)
    await median_milliseconds({"ours": ours.target("warming", all_layers=False)}, talk, 1)

    print(_HEADING)
    for size in sizes:
        user = str(size)
        empty = (await context.store.redis.info("memory"))["used_memory"]
        await history.store(Owner("default", user), size)
        stored = (await context.store.redis.info("memory"))["used_memory"] - empty

        cpu = cpu_seconds(proxy)
        resident = resident_megabytes(proxy)
        assert ours.call("/v1/memory/search", user, _QUERY)["data"]
        cpu = cpu_seconds(proxy) - cpu

        medians = await median_milliseconds({**others, "ours": ours.target(user, all_layers=False)}, talk, openings)
        growth = resident_megabytes(proxy) - resident
        rival = f"{medians['LiteLLM'] - medians['direct']:.1f}" if "LiteLLM" in medians else ""
        added = medians["ours"] - medians["direct"]
        figures = f"{size:,} | {stored / size:,.0f} | {cpu:.2f} | {growth:.0f} | {added:.1f}"
        print(f"| {figures} | {rival} | {share_with_history(ours, user):.0%} |", flush=True)
    await context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--openings", type=int, default=100)
    parser.add_argument("--rivals", type=Path, default=platformdirs.user_cache_path("memstrata") / "rivals")
    parser.add_argument("--without-litellm", action="store_true")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(mock_upstream())
        others = {"direct": Target(upstream)}
        if not options.without_litellm:
            rivals.install_litellm(options.rivals.absolute())
            others["LiteLLM"] = stack.enter_context(rivals.litellm(options.rivals.absolute(), upstream))
        ours = stack.enter_context(memstrata(upstream))
        # Woken, it would start on the whole backlog.
        stack.callback(lambda: os.kill(ours.pid("worker"), signal.SIGKILL))
        uvloop.run(measure(ours, others, options.sizes, options.openings))


if __name__ == "__main__":
    main()
