import re
from pathlib import Path

from prompt_layers.language.encoder.loading import load_encoder
from proxy.cli.demo.excerpt import excerpt, with_excerpt
from proxy.cli.demo.playing import Layer, Outcome, load_month
from tests.support.product import Product

README = Path(__file__).parents[3] / "README.md"


def test_the_demo_tells_its_story_offline_and_touches_nothing_of_the_operators(tmp_path):
    load_encoder()
    (tmp_path / "memstrata.toml").write_text("recent_items = 0")
    (scratch := tmp_path / "scratch").mkdir()
    with Product(
        tmp_path, api_key="the-operators-own-key-0123456789", redis_url=f"unix://{tmp_path}/none.sock"
    ) as product:
        product.env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty"), "TMPDIR": str(scratch)}
        done = product.run("demo")
    assert done.returncode == 0, done.stderr
    story, prompt = " ".join(done.stdout.lower().split()).split("<session_metadata>")
    assert re.search(r"replaced [^→]*lyon[^→]*→[^→]*porto", story)
    assert "card is [card number]" in story
    assert re.search(r"halvorsen: [1-9]\d* mentions in her export before, 0 now", story)
    profile = prompt.split("</user_memory>")[0]
    assert "porto" in profile and "accounts@tidewater.example" in profile
    assert "250 °c" in prompt.split("<related_history>")[1]
    assert [gone for gone in ("live in lyon", "oldmail", "4111", "halvorsen") if gone in prompt] == []
    assert not product.data_dir.exists() and not list(scratch.glob("memstrata-demo-*"))


def test_the_readmes_excerpt_is_replaced_with_every_entry_of_the_profile():
    profile = "<user_memory>\nHome:\n- I live in C:\\1.\n- A wrong guess.\n</user_memory>"
    outcome = Outcome([], "", 0, 0, [Layer("user_memory", profile, 9)])
    page = README.read_text()
    rewritten = with_excerpt(page, excerpt(load_month(), outcome))
    assert "<user_memory>\n- I live in C:\\1.\n- A wrong guess.\n```\n<!-- /demo -->" in rewritten
    assert rewritten.split("<!-- /demo -->")[1] == page.split("<!-- /demo -->")[1]
