"""The processes that benchmarks start, and what they use of the machine. Linux only: it reads /proc."""

import contextlib
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trustme

from benchmarks.rig.client import Target
from benchmarks.rig.talk import REPLY, Talk
from proxy.server.embedded.lease import lease

FACTS = (
    "I live in Lisbon.",
    "I work as a backend engineer at a logistics company.",
    "I am vegetarian.",
    "My dog is called Biscuit.",
    "My daughter Maya is in her first year of school.",
    "I write Python and Go.",
    "Always answer briefly, and in metric units.",
    "I am training for a marathon.",
    "I play jazz piano.",
    "Send invoices to billing@example.com.",
)
CONVERSATIONS = 15
_DAY = 86_400


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def allow_many_files() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stolen_seconds() -> float:
    """How long a virtual machine's host has kept its cores waiting, on average."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


@contextlib.contextmanager
def server(command: Sequence[object], port: int, variables: Mapping[str, str] | None = None) -> Iterator[int]:
    """Gives its process id once it listens. It runs in an empty folder, and sees no settings or keys of ours."""
    ours = ("MEMSTRATA_", "OPENAI_", "ANTHROPIC_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours) and "_API_KEY" not in name}
    kept["PYTHONPATH"] = str(Path(__file__).parents[2])
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env={**kept, **(variables or {})}, stdout=log, stderr=log
        )
        try:
            deadline = time.monotonic() + 180
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(40)
            process.kill()
            process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def mock_upstream(pause: float = 0) -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    with server([sys.executable, "-m", "benchmarks.rig.upstream", port, pause], port):
        yield port


@contextlib.contextmanager
def redis_over_tls() -> Iterator[str]:
    """Gives its URL. Needs a `redis-server` that was built with TLS."""
    port = free_port()
    authority = trustme.CA()
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    with authority.cert_pem.tempfile() as trusted, pem.tempfile() as certificate:
        tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", certificate]
        plain = ["--port", 0, "--bind", "127.0.0.1", "--appendonly", "yes", "--save", ""]
        with server(["redis-server", *plain, *tls, "--tls-auth-clients", "no"], port):
            yield f"rediss://127.0.0.1:{port}?ssl_ca_certs={trusted}"


@dataclass(frozen=True, slots=True)
class Memstrata:
    port: int
    supervisor: int
    redis_url: str

    def pid(self, role: str) -> int:
        """Of the "proxy" or the "worker"."""
        children = Path(f"/proc/{self.supervisor}/task/{self.supervisor}/children").read_text().split()
        return next(int(pid) for pid in children if Path(f"/proc/{pid}/cmdline").read_text().endswith(f"{role}\0"))

    def call(self, path: str, user: str, body: object = None) -> Any:
        return self.send(path, user, None if body is None else json.dumps(body).encode())

    def send(self, path: str, user: str, data: bytes | None) -> Any:
        headers = {"X-Memory-User": user, "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", data, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=180) as reply:
            return json.load(reply)

    def target(self, user: str, *, all_layers: bool = True) -> Target:
        expected = {b"x-memory-status": b"on"} | ({b"x-layers": b"all"} if all_layers else {})
        return Target(self.port, {"X-Memory-User": user, "User-Agent": "OpenAI/Python 2.0.0"}, expected)

    def add_conversation(self, user: str, talk: Talk, topic: int, turns: int = 3) -> None:
        messages = []
        for _ in range(turns):
            messages += [
                {"role": "user", "content": talk.message(topic=topic)},
                {"role": "assistant", "content": REPLY},
            ]
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - (topic % 30 + 1) * _DAY))
        self.call("/v1/memory/conversations", user, {"created_at": when, "messages": messages})

    def add_user(self, user: str, talk: Talk) -> None:
        """With facts, insights and 15 summarised conversations. Needs the worker."""
        for fact in FACTS:
            self.call("/v1/memory/facts", user, {"text": fact})
        for topic in range(CONVERSATIONS):
            self.add_conversation(user, talk, topic)
        self.call("/v1/memory/refresh", user, {})


@contextlib.contextmanager
def memstrata(upstream_port: int, *flags: str, **settings: object) -> Iterator[Memstrata]:
    """`memstrata serve` on an empty embedded store, unless `redis_url` is given. Keywords are settings."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        settings.setdefault("requests_per_minute", 0)
        settings |= {"data_dir": folder, "port": port, "upstream_url": f"http://127.0.0.1:{upstream_port}/v1"}
        variables = {f"MEMSTRATA_{name.upper()}": str(value) for name, value in settings.items()}
        with server([sys.executable, "-m", "proxy.cli", "serve", *flags], port, variables) as supervisor:
            running = Memstrata(port, supervisor, held.url)
            running.call("/health", "nobody")
            yield running
