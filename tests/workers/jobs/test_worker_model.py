import asyncio
import json
import re

import pytest

from prompt_layers.errors import BadConfig
from prompt_layers.operations.forgetting import erasing
from prompt_layers.operations.forgetting.deleting import forget
from tests.support.chat import Person
from tests.support.upstream import Say
from tests.support.workers import SOURDOUGH, Desk
from workers import control
from workers.importers.run import import_history
from workers.jobs.digest import PAUSE_SECONDS
from workers.jobs.propose import ATTEMPTS

SAID = "Tengo dos gatos siameses. How do I varnish a wooden paddle?"
CATS = {"text": "I have two Siamese cats.", "quote": "Tengo dos gatos siameses."}


@pytest.fixture
def model(upstream):
    return upstream


@pytest.fixture
async def desk(make_context, caller, model):
    return Desk(await make_context(worker_model="small", upstream_url=model.url), caller)


def answer(**fields):
    return Say(json.dumps(fields))


def prompt(body):
    return body["messages"][0]["content"]


async def test_the_model_names_the_conversation_and_adds_facts_that_have_a_quote(desk, model):
    model.play(answer(title="Varnishing a wooden paddle", facts=[CATS]))
    conversation = await desk.store(SAID, "You own a canoe.")
    await desk.work()
    assert (await desk.summary(conversation)).title == "Varnishing a wooden paddle"
    assert await desk.facts() == [CATS["text"]] and {fact.source for fact in await desk.user.facts()} == {"inferred"}
    assert len(model.chats) == 1 and "<reply>You own a canoe.</reply>" in prompt(model.last.body)


@pytest.mark.parametrize(("app", "is_told"), [("default", True), ("shop", False)])
async def test_the_model_is_told_what_the_users_app_wants_kept(make_context, caller, model, app, is_told):
    apps = {app: {"extract": "Keep boat sizes."}}
    desk = Desk(await make_context(worker_model="small", upstream_url=model.url, apps=apps), caller)
    model.play(answer(facts=[]))
    await desk.store(SAID, "You own a canoe.")
    await desk.work()
    assert ("Keep boat sizes." in prompt(model.chats[0].body)) == is_told


async def test_nothing_invented_is_stored(desk, model):
    lies = [
        {"text": "Owns a yacht", "quote": "Owns a yacht"},
        {"text": "You own a canoe.", "quote": "You own a canoe."},
        {"text": "Owns a yacht named Borealis", "quote": CATS["quote"]},
        {"text": "How do I varnish a wooden paddle?", "quote": "How do I varnish a wooden paddle?"},
        {"text": "I own a canoe.", "quote": CATS["quote"]},
        {"text": "I have a wooden paddle.", "quote": "How do I varnish a wooden paddle?"},
        {"text": "I have 7 cats.", "quote": CATS["quote"]},
        {"text": 7},
        None,
    ]
    model.play(answer(title="Sailing the Borealis", summary="Plans to buy a yacht.", facts=lies))
    conversation = await desk.store(SAID, "You own a canoe.")
    await desk.work()
    summary = await desk.summary(conversation)
    assert [fact.text for fact in await desk.user.facts() if fact.by_model] == []
    assert "Borealis" not in summary.title and not summary.text


@pytest.mark.parametrize("reply", [Say("<think>hm"), Say("Down.", status=500)])
async def test_after_a_few_failures_the_extracted_result_stands(desk, model, reply):
    model.play(reply)
    conversation = await desk.store(SAID)
    for _ in range(2):
        await desk.work()
    assert len(model.chats) == ATTEMPTS and "paddle" in (await desk.summary(conversation)).title


async def test_the_model_waits_for_a_pause_and_reads_only_what_is_new(desk, model, clock):
    model.play(answer(facts=[]))
    await desk.store("About bees", "Sure.", id="talk", days_ago=0)
    await desk.run("digest")
    await desk.run("model")
    assert not model.chats
    clock.advance(PAUSE_SECONDS)
    await desk.run("model")
    await desk.store("About bees", "Sure.", "And wasps?", id="talk", days_ago=0)
    await desk.work()
    assert [re.findall("<message>(.*)</message>", prompt(each.body)) for each in model.chats] == [
        ["About bees"],
        ["And wasps?"],
    ]


async def test_the_daily_cap_puts_work_off_until_the_next_day(make_context, caller, model, clock):
    clock.advance(days=500)  # The count is shared by all users of the store.
    desk = Desk(await make_context(worker_model="small", upstream_url=model.url, worker_daily_tokens=1_000), caller)
    usage = {"choices": [{"message": {"content": '{"facts": []}'}}], "usage": {"total_tokens": 900}}
    model.play(Say(raw=json.dumps(usage).encode(), headers={"Content-Type": "application/json"}))
    await desk.store_each(["About bees", "About tides"])
    await desk.work()
    assert (len(model.chats), (await control.status(desk.context)).tokens_today) == (1, 900)
    clock.advance(days=1)
    await desk.run("model")
    assert len(model.chats) == 2


async def test_what_is_deleted_while_the_model_answers_is_not_stored(desk, model):
    loop = asyncio.get_running_loop()

    def script(body):
        if "gatos" in prompt(body):
            asyncio.run_coroutine_threadsafe(forget(desk.context, desk.caller, "gatos siameses"), loop).result()
        return answer(title="Gatos siameses", facts=[CATS])

    model.script = script
    conversation = await desk.store("About paddles", "Sure.", CATS["quote"])
    await desk.work()
    assert await desk.facts() == [] and "atos" not in str(await desk.summary(conversation))


@pytest.mark.parametrize(
    ("text", "used"), [("Often asks how to feed a sourdough starter.", True), ("Runs a bakery in Paris.", False)]
)
async def test_the_model_words_an_insight_if_it_keeps_to_the_messages(desk, model, text, used):
    model.play(answer(facts=[], text=text))
    await desk.store_each(SOURDOUGH)
    await desk.work()
    (insight,) = await desk.user.insights()
    assert (insight.text == text) == used and "sourdough" in insight.text


PADDLE = ("How do I varnish a wooden paddle?", "Use three coats of spar varnish.")
SUMMARY = "Asked how to varnish a wooden paddle. The advice was three coats of spar varnish."


async def test_the_models_summary_stands_in_the_prompt_and_outlives_new_turns(desk, model):
    model.play(answer(summary=SUMMARY))
    await desk.store(*PADDLE, id="talk")
    await desk.work()
    await desk.store(*PADDLE, "Which brush is best?", id="talk")
    await desk.run("digest")
    assert SUMMARY in await Person(desk.context, desk.caller).layer("recent_conversations")


@pytest.mark.parametrize(
    "summary",
    [
        "Asked how to varnish a wooden paddle, as she has diabetes.",
        "Asked how to varnish a wooden paddle at evil@example.com.",
        "Asked how to varnish a wooden pad",
    ],
)
async def test_a_summary_that_is_private_invented_or_cut_off_is_dropped(desk, model, summary):
    model.play(answer(summary=summary))
    conversation = await desk.store(*PADDLE)
    await desk.work()
    assert (await desk.summary(conversation)).text == ""


@pytest.mark.parametrize("topic", ["wooden paddle", "spar varnish"])
async def test_a_deletion_takes_the_summary(desk, model, topic):
    model.play(answer(summary=SUMMARY))
    await desk.store(*PADDLE, "How do tides form?")
    await desk.work()
    await forget(desk.context, desk.caller, topic)
    await desk.work()
    assert "The advice" not in await Person(desk.context, desk.caller).export()


async def test_the_summary_and_the_models_wording_survive_export_and_import(desk, model, tmp_path):
    model.play(answer(summary=SUMMARY, facts=[CATS]))
    conversation = await desk.store(SAID, PADDLE[1])
    await desk.work()
    facts = await desk.user.facts()
    (tmp_path / "export.json").write_text(await Person(desk.context, desk.caller).export())
    await erasing.erase(desk.context, desk.caller)
    await import_history(desk.context, desk.caller, tmp_path / "export.json")
    await desk.work()
    assert (await desk.summary(conversation)).text == SUMMARY and await desk.user.facts() == facts


async def test_an_operators_earlier_template_still_works(make_context, caller, model, tmp_path):
    (tmp_path / "workers").mkdir()
    (tmp_path / "workers/conversation.j2").write_text("{{ messages | join }} {{ title }} {{ wants_facts }}")
    desk = Desk(await make_context(worker_model="small", upstream_url=model.url, template_dir=tmp_path), caller)
    model.play(answer(facts=[CATS]))
    await desk.store(SAID)
    await desk.work()
    assert await desk.facts() == [CATS["text"]]


async def test_a_worker_model_that_cannot_be_reached_by_name_is_a_bad_setting(make_context, caller):
    with pytest.raises(BadConfig, match="MEMSTRATA_WORKER_MODEL"):
        await Desk(await make_context(worker_model="nobody/small"), caller).work()
