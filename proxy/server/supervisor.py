"""`memstrata serve`: runs the proxies, the worker and the embedded store, and starts again whichever dies."""

import contextlib
import logging
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from proxy.server.child import GRACE_SECONDS, PROGRAM, READY, Orders
from proxy.server.embedded.lease import lease
from proxy.server.listener import listen

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
STEADY_SECONDS = 30
"""A child that ran this long is restarted without the pause that its earlier deaths earned."""
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SHARED_MEMORY = "/dev/shm"


def supervise(config: Config, *, worker: bool, on_ready: Callable[[], None]) -> None:
    """Returns after SIGINT, SIGTERM or SIGHUP, once everything has stopped."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(listen(config.host, config.port))
        shared = []
        if not config.redis_url:
            held = stack.enter_context(lease(config.data_dir))
            config = config.model_copy(update={"redis_url": held.url})
            # So the store outlives the last open stream, even if this process is killed.
            shared.append(held.descriptor)
        environment = {name: value for name, value in os.environ.items() if name != METRICS_FOLDER}
        if config.processes > 1:
            environment[METRICS_FOLDER] = stack.enter_context(_metrics_folder())
        reading, writing = os.pipe()
        for descriptor in (reading, writing):
            stack.callback(os.close, descriptor)
        orders = [Orders("proxy", config, listener.fileno(), writing)] * config.processes
        orders += [Orders("worker", config, None, writing)] if worker else []
        supervisor = _Supervisor([_Child(each, environment, shared) for each in orders], reading)
        stack.callback(supervisor.stop, listener, config.drain_seconds + GRACE_SECONDS)
        if supervisor.start(config.processes):
            on_ready()
            supervisor.watch()


def _metrics_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory where possible: the proxies map its files, and on a full disk they would die of SIGBUS."""
    in_memory = "TMPDIR" not in os.environ and os.access(SHARED_MEMORY, os.W_OK)
    return tempfile.TemporaryDirectory(prefix="memstrata-", dir=SHARED_MEMORY if in_memory else None)


class _Child:
    def __init__(self, orders: Orders, environment: Mapping[str, str], shared: Sequence[int]) -> None:
        self.orders = orders
        self.process: subprocess.Popen[bytes] | None = None
        self._environment = environment
        self._descriptors = [each for each in (*shared, orders.listener, orders.reports) if each is not None]
        self._pause = FIRST_PAUSE_SECONDS
        self._start_at = 0.0

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def tend(self) -> None:
        """Starts it if it is time to."""
        now = time.monotonic()
        if self.process and not self.alive:
            if now - self._start_at > STEADY_SECONDS:
                self._pause = FIRST_PAUSE_SECONDS
            ending = _ending(self.process.returncode)
            log.warning("The %s %s; it starts again in %g s", self.orders.role, ending, self._pause)
            self.dismiss()
            if folder := self._environment.get(METRICS_FOLDER):
                from prometheus_client.multiprocess import mark_process_dead

                mark_process_dead(self.process.pid, folder)  # type: ignore[no-untyped-call]
            self.orders = replace(self.orders, restarted=True)
            self.process, self._start_at = None, now + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        if self.process is None and now >= self._start_at:
            self._start_at = now
            # -P keeps a `proxy` or `templates` folder in the current one from standing in for our packages.
            command = [sys.executable, "-P", "-c", PROGRAM, "memstrata", self.orders.role]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, env=self._environment, pass_fds=self._descriptors
            )
            assert self.process.stdin
            with contextlib.suppress(BrokenPipeError):
                pickle.dump(self.orders, self.process.stdin)
                self.process.stdin.flush()

    def dismiss(self) -> None:
        if self.process and self.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()


class _Supervisor:
    def __init__(self, children: Sequence[_Child], reports: int) -> None:
        self._children = children
        self._reports = reports
        self._signals = 0
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # `nohup` asks for SIGHUP to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._count_signal)

    def start(self, proxies: int) -> bool:
        """False if told to stop first. A proxy that cannot start now is a mistake to report, not to retry."""
        for child in self._children[:proxies]:
            child.tend()
        ready = 0
        while ready < proxies and not self._signals:
            dead = [child.process for child in self._children if child.process and not child.alive]
            for line in self._read_reports():
                if line != READY:
                    raise BadConfig(line)
                ready += 1
            if dead and not self._signals:
                raise BadConfig(f"The proxy {_ending(dead[0].returncode)} while starting.")
        return not self._signals

    def watch(self) -> None:
        while not self._signals:
            for child in self._children:
                child.tend()
            for line in self._read_reports():
                if line != READY:
                    log.error("%s", line)

    def stop(self, listener: socket.socket, seconds: float) -> None:
        """Lets open streams and the job in hand finish. A second signal ends them."""
        listener.close()
        for child in self._children:
            child.dismiss()
        deadline = time.monotonic() + seconds
        while any(child.alive for child in self._children) and self._signals < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        for child in self._children:
            if child.process:
                child.process.kill()
                child.process.wait()

    def _read_reports(self) -> list[str]:
        if select.select([self._reports], [], [], 0.2)[0]:
            return os.read(self._reports, 2**16).decode(errors="replace").splitlines()
        return []

    def _count_signal(self, *_: object) -> None:
        self._signals += 1


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
