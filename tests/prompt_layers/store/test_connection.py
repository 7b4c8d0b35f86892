import pytest

from prompt_layers.errors import NewerFormat, StoreUnavailable
from prompt_layers.store import keys
from proxy.server.embedded.lease import lease
from tests.support.chat import Person


@pytest.fixture
async def alone(make_context, tmp_path, caller):
    with lease(tmp_path / "store") as held:
        yield Person(await make_context(redis_url=held.url), caller)


async def test_a_store_of_a_newer_format_is_refused(alone, make_context):
    async with alone.context.store.session() as redis:
        await redis.hset(keys.STORE, "format", 9)
    with pytest.raises(NewerFormat, match=r"format 9.*Upgrade"):
        await make_context(redis_url=alone.context.config.redis_url)


async def test_a_full_redis_still_gives_memory_and_says_that_nothing_was_saved(alone):
    await alone.add("My dog is called Biscuit.")
    async with alone.context.store.session() as redis:
        await redis.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable, match="maxmemory") as raised:
        await alone.say("About walruses")
    assert "walrus" not in str(raised.value)
    prompt = (await alone.open("Remember that I juggle.")).prompt
    assert "Biscuit" in prompt.memory and "NOT saved" in prompt.attachment


@pytest.mark.parametrize("same_process", [True, False])
async def test_a_usual_turn_is_stored_after_two_trips(alone, make_context, same_process):
    history = ["a", "A", "b", "B", "c", "C", "d", "D", "e", "E", "f"]
    await alone.say(*history[:-4], reply="D")
    await alone.say(*history[:-2], reply="E")
    person = (
        alone if same_process else Person(await make_context(redis_url=alone.context.config.redis_url), alone.caller)
    )
    async with alone.context.store.session() as redis:
        await redis.config_resetstat()
        await person.say(*history, reply="F")
        counts = await redis.info("commandstats")
    assert counts["cmdstat_evalsha"]["calls"] == 2 and "cmdstat_eval" not in counts


def test_ids_that_only_look_alike_have_different_names():
    assert keys.digest(32, "a:b", "c") != keys.digest(32, "a", "b:c") != keys.digest(32, "a", "b:C")
