import os
from unittest import mock

import pytest

from prompt_layers.config import load_config
from prompt_layers.errors import BadConfig


@pytest.fixture(autouse=True)
def clean_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, clear=True):
        yield


def test_a_flag_beats_a_variable_which_beats_dotenv_which_beats_the_file(tmp_path):
    (tmp_path / "memstrata.toml").write_text('port = 1\nrecent_items = 1\nmemory_tokens = 1\nrecall = "off"')
    (tmp_path / ".env").write_text("MEMSTRATA_PORT=2\nMEMSTRATA_RECENT_ITEMS=2\nMEMSTRATA_MEMORY_TOKENS=2")
    os.environ.update(MEMSTRATA_PORT="3", MEMSTRATA_RECENT_ITEMS="3", MEMSTRATA_WORKER_MODEL="")
    config = load_config(flags={"port": 4, "host": None})
    assert (config.port, config.recent_items, config.memory_tokens, config.recall) == (4, 3, 2, "off")
    assert config.worker_model is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_read(tmp_path, encoding):
    (tmp_path / "memstrata.toml").write_bytes('system_prompt = "Привет"\r\n'.encode(encoding))
    (tmp_path / ".env").write_bytes("MEMSTRATA_PORT=9\r\n".encode(encoding))
    assert (load_config().system_prompt, load_config().port) == ("Привет", 9)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("prot = 1", "prot in memstrata.toml: no such setting"),
        ("port = ", "not valid TOML"),
        ('insights_at = "25:00"', "time of day"),
        ('redis_url = "localhost:6379"', "redis://"),
        ('[[models]]\npattern = "*"\nwindow = -1', "0.window"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, named):
    (tmp_path / "memstrata.toml").write_text(text)
    with pytest.raises(BadConfig, match=named):
        load_config()


def test_an_error_does_not_repeat_a_password():
    os.environ["MEMSTRATA_REDIS_URL"] = "http://:hunter2@example.com"
    with pytest.raises(BadConfig, match="MEMSTRATA_REDIS_URL") as raised:
        load_config()
    assert "hunter2" not in str(raised.value)
