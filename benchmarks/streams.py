"""Many open streams, for a long time: `python -m benchmarks.streams [--streams 1000] [--seconds 300]`.

Each reply takes ten seconds, and its client then sends the conversation's next turn. A stream counts as dropped
unless its whole text arrives, and its prompt held all layers. The users are copies of one who has them in full: new
users' prompts would lengthen, and the proxy's memory with them, until each had 15 conversations.
"""

import argparse
import asyncio
import contextlib
import time
import urllib.request
from collections import Counter

import uvloop
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig.client import BadReply, Line
from benchmarks.rig.copies import multiply
from benchmarks.rig.servers import Memstrata, allow_many_files, memstrata, mock_upstream, resident_megabytes
from benchmarks.rig.talk import Chat, Talk
from benchmarks.rig.upstream import CHUNKS

STREAM_SECONDS = 10
TURNS = 5
_SAMPLES = 10


def readings(ours: Memstrata) -> dict[str, float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{ours.port}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {sample.name: sample.value for family in families for sample in family.samples}


async def soak(ours: Memstrata, streams: int, seconds: float) -> None:
    talk, began, proxy = Talk(), time.monotonic(), ours.pid("proxy")
    whole, dropped = 0, Counter[str]()

    async def keep_streaming(number: int) -> None:
        nonlocal whole
        await asyncio.sleep(STREAM_SECONDS * number / streams)
        while time.monotonic() - began < seconds:
            chat = Chat(talk, stream=True)
            try:
                with contextlib.closing(await Line.to(ours.target(f"user{number}"))) as line:
                    for _ in range(TURNS):
                        if time.monotonic() - began < seconds:
                            await asyncio.wait_for(line.ask(chat), 6 * STREAM_SECONDS)
                            whole += 1
            except (BadReply, OSError) as error:
                dropped[f"{type(error).__name__}: {error}"[:80]] += 1
                await asyncio.sleep(1)

    print("| Second | Open streams | The proxy's memory, MB |\n|--:|--:|--:|")
    clients = asyncio.gather(*map(keep_streaming, range(streams)))
    for sample in range(_SAMPLES + 1):
        await asyncio.sleep(began + (seconds - 1) * sample / _SAMPLES - time.monotonic())
        open_now = (await asyncio.to_thread(readings, ours))["memstrata_open_streams"]
        print(f"| {time.monotonic() - began:.0f} | {open_now:,.0f} | {resident_megabytes(proxy):.0f} |", flush=True)
    await clients
    unstored = readings(ours)["memstrata_unrecorded_turns_total"]
    print(f"\n{whole:,} whole, {dropped.total():,} dropped, {unstored:,.0f} not stored")
    for cause, count in dropped.most_common(5):
        print(f"{count:,} × {cause}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1_000)
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    allow_many_files()
    with mock_upstream(STREAM_SECONDS / CHUNKS) as upstream, memstrata(upstream) as ours:
        ours.add_user("user0", Talk(seed=1))
        uvloop.run(multiply(ours.redis_url, options.streams))
        uvloop.run(soak(ours, options.streams, options.seconds))


if __name__ == "__main__":
    main()
