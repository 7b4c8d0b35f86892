from prompt_layers.language.encoder.loading import load_encoder
from tests.support.product import Product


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
    story, prompt = " ".join(done.stdout.split()).split("<session_metadata>")
    for outcome in ("supersedes: I live in Lyon", "my card is [card number]", "before, 0 now", "cast-iron pot"):
        assert outcome in story
    for known in ("Porto", "accounts@tidewater.example", "vegetarian", "About sourdough", "<recent_conversations>"):
        assert known in prompt
    assert [gone for gone in ("Lyon", "oldmail", "4111", "Halvorsen") if gone in prompt] == []
    assert not product.data_dir.exists() and not list(scratch.glob("memstrata-demo-*"))
