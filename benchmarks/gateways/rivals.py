"""LiteLLM's proxy and Portkey, each set up as lean as its documentation allows."""

import contextlib
import json
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.client import Target
from benchmarks.rig.servers import free_port, server

LITELLM = "litellm[proxy]==1.108.22"
# With a newer server, each of Portkey's streams fails: https://github.com/Portkey-AI/gateway/issues/1389
PORTKEY = ("@portkey-ai/gateway@1.15.2", "@hono/node-server@1.14.1")
_GATEWAY = "portkey/node_modules/@portkey-ai/gateway/build/start-server.js"


def install(folder: Path) -> None:
    """Needs uv and npm, the first time."""
    install_litellm(folder)
    if not (folder / _GATEWAY).exists():
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder / "portkey", *PORTKEY], check=True)


def install_litellm(folder: Path) -> None:
    if not (folder / "litellm/bin/litellm").exists():
        subprocess.run(["uv", "venv", "--clear", "--python", sys.executable, folder / "litellm"], check=True)
        # With httptools, its uvicorn parses HTTP as ours does.
        pip = ["uv", "pip", "install", "--compile-bytecode", "--python", str(folder / "litellm/bin/python")]
        subprocess.run([*pip, LITELLM, "httptools"], check=True)


@contextlib.contextmanager
def litellm(folder: Path, upstream_port: int) -> Iterator[Target]:
    """One process, with no database, callback, retry or log. It does not start without a master key."""
    port, key = free_port(), f"sk-{secrets.token_hex(32)}"
    upstream = {"model": "openai/gpt-4o", "api_base": f"http://127.0.0.1:{upstream_port}/v1", "api_key": "unused"}
    settings = {
        "model_list": [{"model_name": "gpt-4o", "litellm_params": upstream}],
        "litellm_settings": {"telemetry": False, "num_retries": 0, "callbacks": []},
        "general_settings": {"master_key": key, "disable_spend_logs": True},
    }
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(settings, file)
        file.flush()
        flags = ["--config", file.name, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]
        with server([folder / "litellm/bin/litellm", *flags], port, variables):
            yield Target(port, {"Authorization": f"Bearer {key}"})


@contextlib.contextmanager
def portkey(folder: Path, upstream_port: int) -> Iterator[Target]:
    """Without its console and log stream."""
    port = free_port()
    with server(["node", folder / _GATEWAY, f"--port={port}", "--headless"], port, {"NODE_ENV": "production"}):
        upstream = f"http://127.0.0.1:{upstream_port}/v1"
        headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": upstream, "Authorization": "Bearer unused"}
        yield Target(port, headers)
