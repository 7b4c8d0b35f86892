"""A bystander's turns while another user floods over 64 connections: `python -m benchmarks.flood`."""

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import signal
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import uvloop

from benchmarks.rig.client import Line, Refused, Target
from benchmarks.rig.servers import Memstrata, memstrata, mock_upstream
from benchmarks.rig.talk import Chat, Talk

CONNECTIONS = 64
_PAUSE_SECONDS = 0.05


async def _flood(target: Target, since: float, until: float) -> Counter[str]:
    """Counts the answers after `since`. Each connection asks again at once, whatever `Retry-After` says."""
    talk = Talk(seed=1)
    counts: Counter[str] = Counter()

    async def keep_asking() -> None:
        with contextlib.closing(await Line.to(target)) as line:
            while time.time() < until:
                outcome = "served"
                try:
                    await line.ask(Chat(talk, stream=False), thorough=False)
                except Refused:
                    outcome = "refused"
                counts[outcome] += time.time() > since

    await asyncio.gather(*[keep_asking() for _ in range(CONNECTIONS)])
    return counts


def flood(target: Target, since: float, until: float) -> Counter[str]:
    return uvloop.run(_flood(target, since, until))


async def bystander(ours: Memstrata, until: float) -> list[float]:
    chat = Chat(Talk(), stream=False, most=19)
    waits: list[float] = []
    with contextlib.closing(await Line.to(ours.target("bystander", all_layers=False))) as line:
        while time.time() < until or len(waits) < 2:
            waits.append((await line.ask(chat)).last_byte)
            await asyncio.sleep(_PAUSE_SECONDS)
    return waits


def print_row(name: str, waits: list[float], counts: Counter[str], seconds: float) -> None:
    slow = statistics.quantiles(waits, n=20, method="inclusive")[-1]
    rates = f"{counts['served'] / seconds:.0f} | {counts['refused'] / seconds:.0f}"
    print(f"| {name} | {statistics.median(waits):.1f} | {slow:.1f} | {rates} |", flush=True)


def measure(upstream: int, limit: int, lead: float, seconds: float) -> None:
    with memstrata(upstream, embedder="none", requests_per_minute=limit) as ours, contextlib.ExitStack() as stack:
        worker = ours.pid("worker")
        os.kill(worker, signal.SIGSTOP)
        stack.callback(os.kill, worker, signal.SIGCONT)
        if not limit:
            print_row("None", uvloop.run(bystander(ours, time.time() + seconds / 3)), Counter(), seconds)
        # The flood has a process of its own, so that it does not hold up the bystander's client.
        pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        since = time.time() + lead
        counts = pool.submit(flood, ours.target("flood", all_layers=False), since, since + seconds)
        time.sleep(lead)
        waits = uvloop.run(bystander(ours, since + seconds))
        print_row(f"With a limit of {limit:,}" if limit else "Without a limit", waits, counts.result(), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=6_000, help="Requests a minute.")
    parser.add_argument("--lead", type=float, default=35, help="Seconds in which the flood uses up its first minute.")
    parser.add_argument("--seconds", type=float, default=15, help="How long each flood is measured.")
    options = parser.parse_args()
    print("| Flood | The bystander's median, ms | p95 | The flood's turns a second | Its refusals |")
    print("|---|--:|--:|--:|--:|")
    with mock_upstream() as upstream:
        measure(upstream, 0, min(options.lead, 3), options.seconds)
        measure(upstream, options.limit, options.lead, options.seconds)


if __name__ == "__main__":
    main()
