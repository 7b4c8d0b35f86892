"""Runs the proxy's app in uvicorn, on the socket that the supervisor opened."""

import asyncio
import contextlib
import gc
import resource
import signal
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
import uvloop

from prompt_layers.config import Config
from proxy.app import create_app
from proxy.server.arrival import LimitArrival
from proxy.server.eviction import refuse_eviction, watch_eviction
from proxy.server.listener import BACKLOG
from proxy.server.preflight import check_start

KEEP_ALIVE_SECONDS = 650
"""Longer than clients and load balancers keep a connection, or they would reuse one just as we close it."""
_THREADS = 64
"""Huge requests keep a thread for seconds. Python's default is six on two cores, so six of them would stall all."""
_SWITCH_SECONDS = 0.0005
"""While a thread computes, the event loop waits this long after each of its system calls. Python's default is 5 ms."""


def serve_http(config: Config, listener: int, on_ready: Callable[[], None], *, restarted: bool) -> None:
    _raise_file_limit()
    # Not `uvloop.run`, which on the way out waits for threads that may be loading a model.
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A proxy that replaces a dead one must start in any case, or chat would end.
    if not restarted:
        loop.run_until_complete(refuse_eviction(config))
    loop.run_until_complete(_serve(config, socket.socket(fileno=listener), on_ready))


async def _serve(config: Config, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    await check_start(config)
    app = create_app(config)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            http=LimitArrival,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            # Open mode must see who really connected.
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=max(1, round(config.drain_seconds)),
        )
    )
    # uvicorn raises a signal again once it has shut down, which by default would skip the app's own shutdown.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    # Run here, since uvicorn would turn a failure's cause into a logged traceback.
    async with app.router.lifespan_context(app):
        # What start-up made lives for good: a full collection that walks it stalls every open stream.
        gc.freeze()
        on_ready()
        watching = asyncio.create_task(watch_eviction(app.state.services.context.store))
        try:
            await server.serve([listener])
        finally:
            watching.cancel()


def _raise_file_limit() -> None:
    """A stream takes two descriptors, and the usual limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with contextlib.suppress(ValueError, OSError):
            if 0 <= soft < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return
