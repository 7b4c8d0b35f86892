"""How long a bystander's turn waits while another user sends something huge: `python -m benchmarks.hogs`."""

import asyncio
import contextlib
import json
import os
import signal
import time
from collections.abc import Iterator

import uvloop

from benchmarks.rig.client import Line
from benchmarks.rig.servers import Memstrata, memstrata, mock_upstream
from benchmarks.rig.talk import Chat, Talk


def requests(talk: Talk) -> Iterator[tuple[str, list[str]]]:
    for megabytes in (0.4, 4, 40):
        size = int(megabytes * 1e6)
        yield f"{megabytes:g} MB of words", [talk.message(size)]
        yield f"{megabytes:g} MB of spaces", [f"a{' ' * size}b"]
        yield f"{megabytes:g} MB of card numbers and passwords", ["4242 4242 4242 4242 password: x1 " * (size // 33)]
    for count in (10_001, 100_001):
        yield f"{count:,} short messages", [f"Line {number}" for number in range(count)]


def send(ours: Memstrata, user: str, body: bytes) -> float:
    began = time.perf_counter()
    ours.send("/v1/chat/completions", user, body)
    return time.perf_counter() - began


async def compare(ours: Memstrata) -> None:
    talk = Talk()
    print("| Request | It takes, s | The bystander's turns meanwhile | The slowest, ms |\n|---|--:|--:|--:|")
    with contextlib.closing(await Line.to(ours.target("bystander", all_layers=False))) as line:
        await line.ask(Chat(talk, stream=False))
        for name, texts in requests(talk):
            messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
            body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
            hog = asyncio.create_task(asyncio.to_thread(send, ours, name, body))
            chat, waits = Chat(talk, stream=False, most=19), []
            while not hog.done():
                waits.append((await line.ask(chat)).last_byte)
            print(f"| {name} | {hog.result():.1f} | {len(waits):,} | {max(waits):.0f} |")


def main() -> None:
    with mock_upstream() as upstream, memstrata(upstream, embedder="none") as ours, contextlib.ExitStack() as stack:
        os.kill(worker := ours.pid("worker"), signal.SIGSTOP)
        stack.callback(os.kill, worker, signal.SIGCONT)
        uvloop.run(compare(ours))


if __name__ == "__main__":
    main()
