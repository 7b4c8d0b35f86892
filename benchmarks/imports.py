"""Time and memory of an import, and chat meanwhile: `python -m benchmarks.imports [--sizes 5000 50000]`.

Each size gets a generated ChatGPT archive and a fresh `memstrata serve`. While `memstrata import` runs, another user
sends a chat request to the echo model every 50 ms. Then the import runs again, and must add nothing.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "proxy.cli"]
MESSAGES = 10
WORDS = [first + vowel + last for first in "bdfgklmnprst" for vowel in "aeiou" for last in ("n", "lo", "ster")]
PAUSE = 0.05


@dataclass(frozen=True, slots=True)
class Run:
    seconds: float
    peak_megabytes: float
    conversations: int
    chats: list[float | None]
    """Milliseconds; None for a request that was answered without memory, or not at all."""


def conversation(number: int, rng: random.Random) -> dict[str, object]:
    began = 1_680_000_000 + number * 600
    mapping: dict[str, object] = {}
    for at in range(MESSAGES):
        name = f"{number}-{at}"
        message = {
            "id": name,
            "author": {"role": "assistant" if at % 2 else "user", "name": None, "metadata": {}},
            "create_time": began + at + rng.random(),
            "content": {"content_type": "text", "parts": [" ".join(rng.choices(WORDS, k=150 if at % 2 else 25))]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o", "citations": [], "finish_details": {"type": "stop"}},
            "recipient": "all",
        }
        mapping[name] = {"id": name, "message": message, "parent": f"{number}-{at - 1}" if at else None}
    return {
        "id": f"c{number}",
        "title": f"Chat {number}",
        "create_time": began,
        "current_node": name,
        "mapping": mapping,
    }


def write_export(path: Path, size: int) -> int:
    """Returns the bytes of JSON in it."""
    rng, written = random.Random(0), 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        for number in range(size):
            written += file.write((b"," if number else b"[") + json.dumps(conversation(number, rng)).encode())
        return written + file.write(b"]")


def chat(port: int) -> float | None:
    body = json.dumps({"model": "memstrata-echo", "user": "live", "messages": [{"role": "user", "content": "Hello"}]})
    began = time.perf_counter()
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        if response.status == 200 and response.getheader("X-Memory-Status") == "on":
            return (time.perf_counter() - began) * 1000
    return None


@contextlib.contextmanager
def serving(folder: Path, flags: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MEMSTRATA_")}
    environment |= {"MEMSTRATA_DATA_DIR": str(folder / "data"), "MEMSTRATA_EMBEDDER": "none"}
    command = [*COMMAND, "serve", "--port", str(port), *flags]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            deadline = time.monotonic() + 120
            while chat(port) is None:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("memstrata serve did not start.")
                time.sleep(0.2)
            yield port, environment
        finally:
            server.terminate()


def run_import(export: Path, port: int, environment: dict[str, str]) -> Run:
    command = [*COMMAND, "import", str(export), "--user", "importer", "--json"]
    began, chats = time.perf_counter(), []
    with subprocess.Popen(command, cwd=export.parent, env=environment, stdout=subprocess.PIPE) as importer:
        while not (ended := os.wait4(importer.pid, os.WNOHANG))[0]:
            chats.append(chat(port))
            time.sleep(PAUSE)
        seconds = time.perf_counter() - began
        if ended[1]:
            raise SystemExit("memstrata import failed.")
        report = json.loads(importer.communicate()[0])
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Run(seconds, ended[2].ru_maxrss / unit, report["conversations"], chats)


def latency(chats: list[float | None]) -> str:
    times = sorted(each for each in chats if each is not None)
    figures = f"median {statistics.median(times):.1f} ms, p99 {times[int(len(times) * 0.99)]:.1f} ms" if times else "-"
    return f"{figures}, {len(chats) - len(times)} of {len(chats)} failed or degraded"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5_000, 50_000], help="conversations")
    parser.add_argument("--no-worker", action="store_true", help="do not summarise while importing")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as name:
            export = Path(name, "export.zip")
            megabytes = write_export(export, size) / 2**20
            with serving(Path(name), ["--no-worker"] if options.no_worker else []) as (port, environment):
                idle = [chat(port) for _ in range(200)]
                first, second = run_import(export, port, environment), run_import(export, port, environment)
        print(f"{size:,} conversations, {size * MESSAGES:,} messages, {megabytes:.0f} MB of JSON")
        print(f"  chat before: {latency(idle)}")
        for label, run in (("import", first), ("again", second)):
            print(f"  {label}: {run.conversations:,} new in {run.seconds:.1f} s, peak {run.peak_megabytes:.0f} MB")
            print(f"    chat meanwhile: {latency(run.chats)}")


if __name__ == "__main__":
    main()
