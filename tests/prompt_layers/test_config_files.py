import os
from pathlib import Path
from unittest import mock

import pytest

from prompt_layers.config import load_config
from prompt_layers.errors import BadConfig


@pytest.fixture(autouse=True)
def empty_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path)}, clear=True):
        yield


def test_a_flag_beats_a_variable_which_beats_dotenv_which_beats_the_file():
    Path("memstrata.toml").write_text("port = 1\nprocesses = 1\nrecent_items = 1\nmemory_tokens = 1\n")
    Path(".env").write_text("MEMSTRATA_PORT=2\nMEMSTRATA_PROCESSES=2\nMEMSTRATA_RECENT_ITEMS=2\n")
    os.environ.update(MEMSTRATA_PORT="3", MEMSTRATA_PROCESSES="3", MEMSTRATA_RECENT_ITEMS="")
    config = load_config(flags={"port": 4, "processes": None})
    assert (config.port, config.processes, config.recent_items, config.memory_tokens) == (4, 3, 2, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_that_windows_saved_read_the_same(encoding):
    Path("memstrata.toml").write_bytes('system_prompt = "Réponds"\r\nport = 9\r\n'.encode(encoding))
    Path(".env").write_bytes("MEMSTRATA_WORKER_MODEL=модель\r\nMEMSTRATA_RECALL=Inline\r\n".encode(encoding))
    config = load_config()
    assert (config.system_prompt, config.port, config.worker_model, config.recall) == ("Réponds", 9, "модель", "inline")


@pytest.mark.parametrize("line", ['MEMSTRATA_API_KEY="hunter2', "MEMSTRATA_API_KEY: hunter2", "MEMSTRATA_API_KEY"])
def test_a_broken_dotenv_line_of_ours_is_refused_without_being_quoted(line):
    Path(".env").write_text(f"another program's line\n\n{line}\n")
    with pytest.raises(BadConfig, match=r"line 3 of \.env") as refusal:
        load_config()
    assert "hunter2" not in str(refusal.value)


def test_a_path_in_the_file_starts_at_the_files_folder(tmp_path):
    Path("etc").mkdir()
    Path("etc/settings.toml").write_text('data_dir = "store"')
    assert load_config(Path("etc/settings.toml")).data_dir == tmp_path / "etc/store"


def test_the_port_variable_that_kubernetes_sets_for_a_service_is_ignored():
    os.environ["MEMSTRATA_PORT"] = "tcp://127.0.0.1:80"
    assert load_config().port == 8400
