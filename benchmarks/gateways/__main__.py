"""Memstrata with memory, beside gateways without: `python -m benchmarks.gateways [--plot docs/performance.svg]`.

Needs Linux, uv and npm. The rivals are installed outside the checkout. Portkey listens on every interface, so the
run itself takes place in a network namespace that has only loopback.
"""

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import platformdirs
import uvloop

from benchmarks.gateways import report, rivals
from benchmarks.rig.client import Target
from benchmarks.rig.measure import Case, Contender, measure, warm_up
from benchmarks.rig.servers import cpu_seconds, memstrata, mock_upstream, redis_over_tls, stolen_seconds
from benchmarks.rig.talk import Talk
from prompt_layers.config import Config
from prompt_layers.search.embedder import make_embedder

USERS = 4
BACKLOG = 200
"""Conversations of 20 messages that wait for the worker at the start. The run's own turns keep it busy afterwards."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", type=Path, default=platformdirs.user_cache_path("memstrata") / "rivals")
    parser.add_argument("--rounds", type=int, default=60, help="conversations of 10 turns, for each case and contender")
    parser.add_argument(
        "--seconds", type=float, default=0.7, help="of each of the three bursts that measure throughput"
    )
    parser.add_argument("--pause", type=float, default=0.003, help="seconds between the turns of a conversation")
    parser.add_argument(
        "--warm-up", type=float, default=24, help="seconds of load for Portkey, which Node compiles as it runs"
    )
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        _download(options.rivals.absolute())
        as_root = ["--map-root-user"] if os.getuid() else []
        command = ["unshare", "--net", *as_root, sys.executable, "-m", "benchmarks.gateways", "--isolated"]
        os.execvpe("unshare", [*command, *sys.argv[1:]], os.environ | {"HF_HUB_OFFLINE": "1"})
    if [name for _, name in socket.if_nameindex()] != ["lo"] and Path("/proc/net/route").read_text().count("\n") > 1:
        raise SystemExit("This network namespace has a route to the outside.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _compare(options.rivals.absolute(), options.rounds, options.seconds, options.pause, options.warm_up, options.plot)


def _download(folder: Path) -> None:
    rivals.install(folder)
    if embedder := make_embedder(Config()):
        embedder.load()


def _compare(folder: Path, rounds: int, seconds: float, pause: float, warming: float, plot: Path | None) -> None:
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(mock_upstream())
        ours = stack.enter_context(memstrata(upstream))
        over_tls = stack.enter_context(memstrata(upstream, redis_url=stack.enter_context(redis_over_tls())))
        talk = Talk()
        users = [f"user{number}" for number in range(USERS)]
        for each in (ours, over_tls):
            for user in users:
                each.add_user(user, talk)
            os.kill(each.pid("worker"), signal.SIGSTOP)
            stack.callback(os.kill, each.pid("worker"), signal.SIGCONT)
        worker = ours.pid("worker")
        spells: list[tuple[float, float]] = []
        for topic in range(BACKLOG):
            ours.add_conversation("importer", talk, topic, turns=10)

        targets = [ours.target(user) for user in users]
        portkey = Contender("Portkey", [stack.enter_context(rivals.portkey(folder, upstream))])
        contenders = [
            Contender("Direct", [Target(upstream)]),
            Contender("Memstrata", targets),
            Contender("Memstrata, worker busy", targets, partial(_running, worker, spells)),
            Contender("Memstrata, Redis over TLS", [over_tls.target(user) for user in users]),
            portkey,
            Contender("LiteLLM", [stack.enter_context(rivals.litellm(folder, upstream))]),
        ]
        uvloop.run(warm_up(portkey, warming))
        results, stolen = [], []
        for case in (Case(long, stream) for long in (False, True) for stream in (False, True)):
            print(f"{case.name}…", file=sys.stderr)
            began, before = time.perf_counter(), stolen_seconds()
            results += uvloop.run(measure(case, contenders, rounds, seconds, pause))
            stolen.append(f"{(stolen_seconds() - before) / (time.perf_counter() - began):.1%}")

    print(report.table(results), report.ratios(results), sep="\n\n")
    cpu, wall = map(sum, zip(*spells, strict=True))
    print(f"\nWhile it ran, the worker used {cpu / wall:.0%} of a core.")
    print(f"In the four cases, the machine's host withheld {', '.join(stolen)} of the time.")
    if plot:
        plot.write_text(report.plot(results))


@contextlib.contextmanager
def _running(worker: int, spells: list[tuple[float, float]]) -> Iterator[None]:
    """The worker is suspended at all other times, or it would take the rivals' processor for Memstrata's turns."""
    cpu, began = cpu_seconds(worker), time.perf_counter()
    os.kill(worker, signal.SIGCONT)
    try:
        yield
    finally:
        os.kill(worker, signal.SIGSTOP)
        spells.append((cpu_seconds(worker) - cpu, time.perf_counter() - began))


if __name__ == "__main__":
    main()
