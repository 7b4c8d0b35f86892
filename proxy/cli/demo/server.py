"""A `memstrata serve` of the demo's own, which knows nothing of the operator's store and settings."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prompt_layers.config import PREFIX
from prompt_layers.errors import MemstrataError

_START_SECONDS = 120
_HER_CLIENT = {
    "User-Agent": "Mozilla/5.0 (Macintosh; Intel Mac OS X 14.5; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Accept-Language": "en-GB",
}


class DemoFailed(MemstrataError):
    pass


@dataclass(frozen=True, slots=True)
class Client:
    url: str
    user: str

    def call(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            self.url + path,
            data=None if body is None else json.dumps(body).encode(),
            method=method,
            headers={"Content-Type": "application/json", "X-Memory-User": self.user, **_HER_CLIENT},
        )
        try:
            # Without an empty handler, HTTP_PROXY would apply to loopback too.
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=150) as response:
                return json.load(response)
        except OSError as error:
            raise DemoFailed(f"The demo's server failed at {method} {path}: {error}") from None


@contextlib.contextmanager
def serving(user: str, settings: Mapping[str, str]) -> Iterator[Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The folder is also the working one, so that no `.env` or `memstrata.toml` is found.
    with tempfile.TemporaryDirectory(prefix="memstrata-demo-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        variables = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        variables |= {PREFIX + name: value for name, value in {"DATA_DIR": f"{folder}/data", **settings}.items()}
        command = [sys.executable, "-P", "-m", "proxy.cli", "serve", "--port", str(port)]
        with log.open("wb") as output:
            server = subprocess.Popen(
                command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        earlier = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            yield _once_ready(Client(f"http://127.0.0.1:{port}", user), server, log)
        finally:
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()
            signal.signal(signal.SIGTERM, earlier)


def _once_ready(client: Client, server: "subprocess.Popen[bytes]", log: Path) -> Client:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(DemoFailed):
            client.call("GET", "/v1/memory/settings")
            return client
        time.sleep(0.1)
    last_words = log.read_text(errors="replace").strip().splitlines()[-1:]
    raise DemoFailed(f"The demo's server did not start. {''.join(last_words)}")
