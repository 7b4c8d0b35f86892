"""Memstrata with memory, beside gateways without: `python -m benchmarks.gateways [--plot docs/performance.svg]`.

One case beside one rival is quicker: `--cases short --beside litellm --rounds 20`.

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
from benchmarks.rig.servers import Memstrata, cpu_seconds, memstrata, mock_upstream, redis_over_tls, stolen_seconds
from benchmarks.rig.talk import Talk
from prompt_layers.config import Config
from prompt_layers.search.embedder import make_embedder

USERS = 4
BACKLOG = 200
"""Conversations of 20 messages that wait for the worker at the start. The run's own turns keep it busy afterwards."""
CASES = {
    "short": Case(long=False, stream=False),
    "short-streamed": Case(long=False, stream=True),
    "long": Case(long=True, stream=False),
    "long-streamed": Case(long=True, stream=True),
}
OTHERS = ("busy", "tls", "portkey", "litellm")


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
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--beside", nargs="*", choices=OTHERS, default=OTHERS, help="what is measured beside a plain Memstrata"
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
    _compare(options)


def _download(folder: Path) -> None:
    rivals.install(folder)
    if embedder := make_embedder(Config()):
        embedder.load()


def _compare(options: argparse.Namespace) -> None:
    results = []
    stolen = []
    spells: list[tuple[float, float]] = []
    with contextlib.ExitStack() as stack:
        contenders = _start(stack, options, spells)
        for case in map(CASES.__getitem__, options.cases):
            print(f"{case.name}…", file=sys.stderr)
            began = time.perf_counter()
            before = stolen_seconds()
            results += uvloop.run(measure(case, contenders, options.rounds, options.seconds, options.pause))
            stolen.append(f"{(stolen_seconds() - before) / (time.perf_counter() - began):.1%}")

    print(report.table(results), report.ratios(results), sep="\n\n", end="\n\n")
    if spells:
        cpu, wall = map(sum, zip(*spells, strict=True))
        print(f"While it ran, the worker used {cpu / wall:.0%} of a core.")
    print(f"By case, the machine's host withheld {', '.join(stolen)} of the time.")
    if options.plot:
        options.plot.write_text(report.plot(results))


def _start(
    stack: contextlib.ExitStack, options: argparse.Namespace, spells: list[tuple[float, float]]
) -> list[Contender]:
    """The direct call first. `spells` gets the worker's processor time and wall time, each time that it runs."""
    folder = options.rivals.absolute()
    upstream = stack.enter_context(mock_upstream())
    talk = Talk()
    ours = stack.enter_context(memstrata(upstream))
    targets = _with_users(stack, ours, talk)
    contenders = [Contender("Direct", [Target(upstream)]), Contender("Memstrata", targets)]
    if "busy" in options.beside:
        for topic in range(BACKLOG):
            ours.add_conversation("importer", talk, topic, turns=10)
        contenders.append(Contender("Memstrata, worker busy", targets, partial(_running, ours.pid("worker"), spells)))
    if "tls" in options.beside:
        over_tls = stack.enter_context(memstrata(upstream, redis_url=stack.enter_context(redis_over_tls())))
        contenders.append(Contender("Memstrata, Redis over TLS", _with_users(stack, over_tls, talk)))
    if "portkey" in options.beside:
        contenders.append(Contender("Portkey", [stack.enter_context(rivals.portkey(folder, upstream))]))
        uvloop.run(warm_up(contenders[-1], options.warm_up))
    if "litellm" in options.beside:
        contenders.append(Contender("LiteLLM", [stack.enter_context(rivals.litellm(folder, upstream))]))
    return contenders


def _with_users(stack: contextlib.ExitStack, ours: Memstrata, talk: Talk) -> list[Target]:
    """Gives each user all layers, and then suspends the worker."""
    users = [f"user{number}" for number in range(USERS)]
    for user in users:
        ours.add_user(user, talk)
    worker = ours.pid("worker")
    os.kill(worker, signal.SIGSTOP)
    stack.callback(os.kill, worker, signal.SIGKILL)  # Woken, it would start on the whole backlog.
    return [ours.target(user) for user in users]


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
