"""A process of `serve`: a proxy or the worker.

Its settings come on standard input, since arguments can be read by every user of the machine. That pipe then stays
open, and its end means "stop": the supervisor closes it, or died. So no child outlives its supervisor for long.
"""

import os
import pickle
import signal
import sys
import threading
import time
from dataclasses import dataclass
from typing import Literal

from prompt_layers.config import Config
from prompt_layers.errors import MemstrataError
from proxy import logs

PROGRAM = "from signal import *; signal(SIGINT, SIG_DFL); from proxy.server.child import main; main()"
"""Until a child can stop in good order, Ctrl-C ends it without a traceback."""
READY = "ready"
GRACE_SECONDS = 5
"""After the time for open streams, to close connections and end."""


@dataclass(frozen=True, slots=True)
class Orders:
    role: Literal["proxy", "worker"]
    config: Config
    listener: int | None
    """The descriptor of the socket that a proxy serves."""
    reports: int
    """The descriptor of a pipe that takes one line: READY, or why the child cannot run."""
    restarted: bool = False


def main() -> None:
    orders: Orders = pickle.load(sys.stdin.buffer)
    config = orders.config
    logs.configure(config.log_level, orders.role)
    sys.excepthook = logs.log_crash
    threading.Thread(target=_stop_with_supervisor, args=(config.drain_seconds + GRACE_SECONDS,), daemon=True).start()

    def report(line: str) -> None:
        os.write(orders.reports, " ".join(line.split()).encode(errors="replace")[:500] + b"\n")

    try:
        if orders.listener is not None:
            from proxy.server.http_server import serve_http

            serve_http(config, orders.listener, lambda: report(READY), restarted=orders.restarted)
        else:
            from workers.runtime.worker import run

            run(config)
    except MemstrataError as error:
        report(str(error))
        sys.exit(1)
    # Python would wait for every thread, and one may be downloading a model.
    os._exit(0)


def _stop_with_supervisor(seconds: float) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(seconds)
    os._exit(1)
