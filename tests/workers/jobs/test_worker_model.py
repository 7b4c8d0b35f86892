import asyncio
import json
import re

import pytest

from prompt_layers.errors import BadConfig
from prompt_layers.operations.facts.saving import add_fact
from prompt_layers.operations.forgetting.deleting import forget
from tests.support.upstream import Say
from tests.support.workers import SOURDOUGH, Desk
from workers import control
from workers.jobs.digest import PAUSE_SECONDS
from workers.jobs.propose import ATTEMPTS

SAID = "Tengo dos gatos siameses. How do I varnish a wooden paddle?"
CATS = {"text": "Tengo dos gatos siameses", "quote": "Tengo dos gatos siameses."}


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
    assert [(fact.text, fact.source) for fact in await desk.user.facts()] == [(CATS["text"], "inferred")]
    assert len(model.chats) == 1 and "canoe" not in prompt(model.last.body)


async def test_nothing_invented_is_stored(desk, model):
    lies = [
        {"text": "Owns a yacht", "quote": "Owns a yacht"},
        {"text": "You own a canoe.", "quote": "You own a canoe."},
        {"text": "Owns a yacht named Borealis", "quote": CATS["quote"]},
        {"text": "How do I varnish a wooden paddle?", "quote": "How do I varnish a wooden paddle?"},
        {"text": 7},
        None,
    ]
    model.play(answer(title="Sailing the Borealis", facts=lies))
    conversation = await desk.store(SAID, "You own a canoe.")
    await desk.work()
    assert await desk.facts() == [] and "Borealis" not in (await desk.summary(conversation)).title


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


def judging(contradicts):
    def script(body):
        pairs = re.findall(r'<pair number="(\d+)">(.*)</pair>', prompt(body))
        return answer(contradictions=[int(number) for number, pair in pairs if contradicts(pair)])

    return script


OLD, NEW = "Parcels reach me through the porter.", "Parcels go to the locker, as the porter has left."


@pytest.mark.parametrize(("first_source", "left"), [("user", NEW), ("system", OLD)])
async def test_a_contradiction_that_the_rules_miss_is_settled_by_rank_and_then_by_age(desk, model, first_source, left):
    model.script = judging(lambda pair: re.search("porter|drive|twin", pair))
    await add_fact(desk.context, desk.caller, OLD, source=first_source)
    await add_fact(desk.context, desk.caller, NEW)
    assert len(await desk.facts()) == 2
    await desk.work()
    assert await desk.facts() == [left] and len(await desk.user.facts()) == 2


@pytest.mark.parametrize(
    ("second", "contradicts"),
    [(NEW, lambda pair: True), ("My oboe needs new reeds.", lambda pair: re.search("porter|drive|twin", pair))],
    ids=["a model that always says yes", "facts on different matters"],
)
async def test_a_weak_model_retires_nothing(desk, model, second, contradicts):
    model.script = judging(contradicts)
    for text in (OLD, second):
        await add_fact(desk.context, desk.caller, text)
    await desk.work()
    assert await desk.facts() == [OLD, second]


async def test_a_worker_model_that_cannot_be_reached_by_name_is_a_bad_setting(make_context, caller):
    with pytest.raises(BadConfig, match="MEMSTRATA_WORKER_MODEL"):
        await Desk(await make_context(worker_model="nobody/small"), caller).work()
