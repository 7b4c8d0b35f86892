"""The real `memstrata` command, run in a folder of its own, and a client for one of its users."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

T = TypeVar("T")
COMMAND = str(Path(sys.executable).with_name("memstrata"))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], T], seconds: float = 60) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not true after {seconds} s"
        time.sleep(0.05)
    return value


def files_holding(folder: Path, text: str) -> list[Path]:
    found = []
    for root, _, names in os.walk(folder):
        for path in (Path(root, name) for name in names):
            # A socket cannot be read, and a rewrite may remove a file meanwhile.
            with contextlib.suppress(OSError):
                if text.encode() in path.read_bytes():
                    found.append(path)
    return found


class Product:
    """Keywords are settings: `Product(tmp_path, upstream_url=url, recall="off")`. None leaves one unset.

    It has no embedder and no limit on requests unless a test asks, and an upstream that nothing listens on.
    """

    def __init__(self, folder: Path, **settings: object) -> None:
        self.folder = folder
        self.data_dir = folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=150, trust_env=False, verify=False)
        self.process: subprocess.Popen[bytes] | None = None
        self._spawned: list[subprocess.Popen[bytes]] = []
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MEMSTRATA_", "OPENAI_", "ANTHROPIC_")) and not name.endswith("_API_KEY")
        }
        nowhere = f"http://127.0.0.1:{free_port()}/v1"
        self.configure(
            data_dir=self.data_dir, port=self.port, embedder="none", upstream_url=nowhere, requests_per_minute=0
        )
        self.configure(**settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.http.close()

    def configure(self, **settings: object) -> None:
        for name, value in settings.items():
            self.env[f"MEMSTRATA_{name.upper()}"] = "" if value is None else str(value)

    @property
    def log(self) -> str:
        """All that the processes from `start` and `spawn` have printed."""
        return (self.folder / "output.log").read_text()

    def run(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [COMMAND, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=self.env, input=stdin, capture_output=True, text=True)

    def spawn(self, *arguments: object) -> subprocess.Popen[bytes]:
        with (self.folder / "output.log").open("ab") as log:
            process = subprocess.Popen(
                [COMMAND, *map(str, arguments)],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._spawned.append(process)
        return process

    def start(self, *flags: str) -> Self:
        """Runs `serve`, and returns once it answers."""
        self.process = process = self.spawn("serve", *flags)

        def answers() -> bool:
            assert process.poll() is None, self.log
            with contextlib.suppress(httpx.TransportError):
                return self.http.get("/health").is_success
            return False

        wait_for(answers, 120)
        return self

    def stop(self) -> int:
        """Stops `serve` in good order, and gives its exit status."""
        assert self.process
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        """Kills all that `start` and `spawn` started. The embedded store then stops by itself."""
        while self._spawned:
            process = self._spawned.pop()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def user(self, name: str | None = None, *, key: str = "unused", **headers: str) -> "User":
        """A new user unless named. Keywords are `X-Memory-*` headers: `scope="finance"`."""
        return User(self, name or f"u-{uuid.uuid4().hex[:10]}", key).having(**headers)


@dataclass(frozen=True)
class User:
    product: Product
    name: str
    key: str
    extra: dict[str, str] = field(default_factory=dict)

    def having(self, **headers: str) -> Self:
        return replace(self, extra=self.extra | {f"X-Memory-{name.title()}": text for name, text in headers.items()})

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}", "X-Memory-User": self.name, **self.extra}

    def request(self, method: str, path: str, body: object = None) -> httpx.Response:
        return self.product.http.request(method, path, json=body, headers=self.headers)

    def memory(self, method: str, path: str = "", body: object = None) -> Any:
        """The answer of a route under /v1/memory, which must succeed."""
        response = self.request(method, f"/v1/memory{path}", body)
        assert response.is_success, (response.status_code, response.text)
        return response.json()

    def chat(self, *texts: str, model: str = "test-model", **fields: object) -> httpx.Response:
        """The texts alternate between the user and the assistant."""
        messages = [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(texts)]
        return self.request("POST", "/v1/chat/completions", {"model": model, "messages": messages, **fields})

    def openai(self) -> Any:
        from openai import OpenAI

        headers = {"X-Memory-User": self.name, **self.extra}
        return OpenAI(base_url=f"{self.product.url}/v1", api_key=self.key, default_headers=headers, max_retries=0)
