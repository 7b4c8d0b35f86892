import json
import stat

import pytest

from tests.support.exports import chatgpt, pack, write
from tests.support.product import Product


@pytest.fixture
def product(tmp_path, redis_url):
    with Product(tmp_path, redis_url=redis_url) as made:
        yield made


def test_an_archive_comes_in_and_goes_out_again(product, caller, tmp_path):
    user = caller.owner.user
    pack(tmp_path / "My export.zip", {"conversations.json": [chatgpt("figs", "Как?", "So.")]})
    done = product.run("import", "My export.zip", "--user", user)
    assert done.stdout == "Imported from ChatGPT: 1 conversation, 2 messages, 0 facts.\n", done.stderr

    assert product.run("export", "--user", user, "--output", "me.json").returncode == 0
    [conversation] = json.loads((tmp_path / "me.json").read_bytes())["conversations"]
    assert [message["content"] for message in conversation["messages"]] == ["Как?", "So."]
    assert stat.S_IMODE((tmp_path / "me.json").stat().st_mode) == 0o600


def test_a_wrong_file_gets_one_line(product, tmp_path):
    write(tmp_path / "odd.json", {"unrelated": 1})
    done = product.run("import", "odd.json", "--user", "anyone")
    assert done.returncode == 1
    assert (
        done.stderr
        == "Error: odd.json: is JSON, but not a ChatGPT, Claude, DeepSeek, Open WebUI or Memstrata export.\n"
    )
