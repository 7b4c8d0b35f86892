import json
import os
from dataclasses import dataclass
from unittest import mock

import pytest

from proxy.cli.main import run
from proxy.server.embedded.lease import lease


@dataclass
class Shell:
    """Runs commands in the test's process, which spares each the time to import everything."""

    capture: pytest.CaptureFixture

    def __call__(self, *arguments: object) -> tuple[int, str, str]:
        status = run([str(each) for each in arguments])
        return status, *self.capture.readouterr()

    def out(self, *arguments: object) -> str:
        status, out, err = self(*arguments)
        assert status == 0, err
        return out

    def json(self, *arguments: object):
        return json.loads(self.out(*arguments, "--json"))

    def refusal(self, *arguments: object) -> str:
        status, out, err = self(*arguments)
        assert status != 0 and out == "" and len(err.splitlines()) == 1, (status, out, err)
        return err


@pytest.fixture
def store_url(tmp_path):
    with lease(tmp_path / "data") as held:
        yield held.url


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys, store_url):
    """On an embedded store of the test's own."""
    monkeypatch.chdir(tmp_path)
    others = {name: value for name, value in os.environ.items() if not name.startswith(("MEMSTRATA_", "OPENAI_"))}
    ours = {"MEMSTRATA_DATA_DIR": str(tmp_path / "data"), "MEMSTRATA_EMBEDDER": "none"}
    with mock.patch.dict(os.environ, others | ours, clear=True):
        yield Shell(capsys)
