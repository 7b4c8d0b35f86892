"""Export, erase and import give back everything, as it was."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import FactConflict, FactRefused
from prompt_layers.operations.account import settings
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.facts import editing, listing
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Citation, Fact, Insight, Message, Owner, Snippet, Summary, Turn
from tests.support.chat import TOOL_CALL, TOOL_RESULT
from tests.support.clock import DAY
from tests.support.workers import Desk
from workers.importers.run import import_history

SCOPES = ["", "board", "garden"]
VERSION_1 = Path(__file__).parent / "exports" / "version-1.json"
SAID = [
    "Remember that I live in Lyon.",
    "Remember that I live in Porto.",
    "I work as a cartographer. How do I fold a map?",
    "My parrot is called Quillon. Why is the sky blue?",
    "Tell me about Zebulon.",
    "Remember that I take insulin for my diabetes.",
    "Remember that I live at 5 King Street, Leeds.",
    "Remember that I am staying in Turin until Friday.",
    "Charge 4242 4242 4242 4242, my password is hunter2!",
    "Forget that I live in Porto.",
    "Запомни, что я люблю чай 🍵",
    "ok",
    "",
]


@pytest.fixture
def bring(tmp_path):
    async def run(person, text):
        (tmp_path / "export.json").write_text(text)
        return await import_history(person.context, person.caller, tmp_path / "export.json")

    return run


async def commit(person, edit):
    change = person.store.change(await person.store.account())
    edit(change)
    await change.commit()


async def live(person, clock, rng):
    """Some weeks of ordinary use, in a random order."""

    async def chat(who):
        history, name = [], rng.choice([None, f"chat-{rng.random()}"])
        for text in rng.sample(SAID, rng.randint(1, 4)):
            reply = f"Reply {rng.randrange(999)}. {text}"
            await who.say(*history, text, reply=reply, conversation_id=name, finished=rng.random() < 0.8)
            history += [text, reply]

    async def run_agent(who):
        name = f"agent-{rng.random()}"
        await store_turn(await who.open("Fix the build", conversation_id=name), Outcome("Looking.", False))
        await who.say(
            "Fix the build", TOOL_CALL, TOOL_RESULT, reply="Still on it.", finished=False, conversation_id=name
        )

    async def post(who):
        greeting = [PostedMessage("assistant", "Welcome!"), PostedMessage("user", rng.choice(SAID[:9]))]
        await put_conversation(who.context, who.caller, Posted(greeting, title="Hello", created_at=clock() - 9 * DAY))

    async def sync(who):
        await who.add(f"The plan is number {rng.randrange(99)}.", source="system", key="plan")

    async def consent(who):
        fact = Fact(f"fact_{rng.getrandbits(48):012x}", "I have asthma.", scope=who.caller.scope, consented=True)
        await commit(who, lambda change: change.put_facts([replace(fact, created_at=clock(), confirmed_at=clock())]))

    async def change_fact(who):
        for fact in (await listing.list_facts(who.context, who.caller)).items[-1:]:
            await rng.choice([editing.retire_fact, deleting.delete_fact, editing.confirm_fact])(
                who.context, who.caller, fact.id
            )

    async def forget(who):
        await deleting.forget(who.context, who.caller, rng.choice(["Quillon", "Zebulon"]))

    async def switch(who):
        await settings.change_settings(
            who.context, who.caller, {rng.choice(["allow_sensitive", "infer"]): rng.random() < 0.5}
        )

    async def work(who):
        await Desk(who.context, who.caller).work()

    async def derive(who):
        """What a worker model, the nightly run and VERBATIM_DAYS leave."""
        await work(who)
        for each in (await who.store.all_conversations())[-1:]:
            summary = Summary("Living with diabetes", (Snippet("m", "Asked about maps", each.created_at),), True)
            sources = (Citation(each.id, "m"),)
            insight = Insight(f"ins_{each.ref}", "Likes maps.", each.scope, "high", clock(), clock(), True, sources)
            change = who.store.change(await who.store.account())
            change.note_sensitive()
            change.set_summary(each, summary)
            change.put_insights([insight])
            change.dismiss([Citation(each.id, "dismissed")])
            if archived := rng.randint(0, each.turns):
                change.rewrite(replace(each, archived=archived), dict.fromkeys(range(archived), Turn(())), bury=False)
            await change.commit()

    await settings.change_settings(person.context, person.caller, {"allow_sensitive": rng.random() < 0.7})
    await commit(person, lambda change: change.introduce("Anna Åberg", "anna@example.com"))
    acts = [
        *[chat] * 8,
        run_agent,
        post,
        *[sync] * 4,
        consent,
        *[change_fact] * 3,
        *[forget] * 3,
        switch,
        switch,
        work,
        derive,
    ]
    for act in rng.sample(acts, len(acts)):
        try:
            await act(person.having(scope=rng.choice(SCOPES)))
        except (FactConflict, FactRefused):
            continue
        clock.advance(days=rng.random())
    if rng.random() < 0.5:
        await settings.change_settings(person.context, person.caller, {"allow_sensitive": False})


async def layers(person):
    prompts = [await person.having(scope=scope).prompt() for scope in SCOPES]
    return [[text for name, text in prompt.layers if name != "session_metadata"] for prompt in prompts]


@pytest.mark.parametrize("seed", range(12))
async def test_any_user_comes_back_as_they_were(person, clock, bring, seed):
    await live(person, clock, random.Random(seed))
    exported, shown = await person.export(), await layers(person)
    assert (await bring(person, exported)).messages == 0 and await person.export() == exported
    await erasing.erase(person.context, person.caller)
    assert (await bring(person, exported)).skipped == {}
    assert json.loads(await person.export()) == json.loads(exported)
    assert await layers(person) == shown
    assert (await bring(person, exported)).messages == 0 and await person.export() == exported


async def test_the_workers_leave_restored_summaries_and_facts_alone(person, bring):
    await settings.change_settings(person.context, person.caller, {"allow_sensitive": True})
    await person.say("I take insulin for my diabetes. What can I eat?")
    await Desk(person.context, person.caller).work()
    await settings.change_settings(person.context, person.caller, {"allow_sensitive": False})
    exported = await person.export()
    await erasing.erase(person.context, person.caller)
    await bring(person, exported)
    await Desk(person.context, person.caller).work()
    assert await person.export() == exported and "insulin" in exported
    assert "insulin" not in str(await layers(person))


async def test_thousands_of_facts_and_a_very_long_conversation_come_back(person, clock, bring):
    now = clock()
    many = [
        Fact(
            f"fact_{scope}{n}",
            f"Shelf {n} holds maps.",
            scope=scope,
            created_at=now,
            retired_at=now if n > 299 else None,
        )
        for scope in SCOPES
        for n in range(750)
    ]
    await commit(person, lambda change: change.put_facts(many))
    conversation = (await person.post("First", id="long")).conversation
    turns = [
        Turn((Message(f"q{n}", "user", "Go on", now), Message(f"a{n}", "assistant", "So.", now))) for n in range(10_050)
    ]
    await commit(person, lambda change: change.splice(conversation, 1, turns, "0" * 20 * len(turns)))
    exported = await person.export()
    await erasing.erase(person.context, person.caller)
    report = await bring(person, exported)
    assert (report.facts, report.messages) == (2_250, 20_101)
    is_same = await person.export() == exported
    assert is_same


async def test_an_agent_goes_on_with_a_turn_that_was_open(person, bring):
    await store_turn(await person.open("Fix the build"), Outcome("Looking.", False))
    exported = await person.export()
    await erasing.erase(person.context, person.caller)
    await bring(person, exported)
    await person.say("Fix the build", TOOL_CALL, TOOL_RESULT, reply="Fixed.")
    assert await person.transcripts() == [["Fix the build", "Looking.\n\nFixed."]]


async def test_an_export_of_format_1_comes_in_whole(person, clock, bring):
    def known_to(old, new):
        """`new` without the fields that `old` lacks."""
        if isinstance(old, dict):
            return {name: known_to(value, new[name]) for name, value in old.items()}
        return [known_to(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new

    clock.advance(days=2)
    assert (await bring(person, VERSION_1.read_text())).skipped == {}
    old = json.loads(VERSION_1.read_text())
    assert old["version"] == 1
    assert known_to(old, json.loads(await person.export())) == old | {"version": 2, "user": person.caller.owner.user}
    assert "Porto" in str(await layers(person)) and "insulin" not in str(await layers(person))


async def test_a_users_key_restores_all_but_the_system_facts_that_are_not_here(person, bring):
    await person.add("The plan is Basic.", source="system", key="plan")
    await person.add("The plan is Pro.", source="system", key="plan")
    await person.say("Remember that I keep bees.")
    await settings.change_settings(person.context, person.caller, {"allow_sensitive": True})
    exported, user = await person.export(), person.having(authority="user")
    await erasing.erase(user.context, user.caller)
    report = await bring(user, exported)
    assert report.skipped == {"fact: only the admin's or an app's key may import system facts": 1}
    assert await user.facts() == ["The plan is Pro.", "I keep bees."] and len(await user.transcripts()) == 1
    assert (await user.store.account()).switches.allow_sensitive


async def test_a_users_key_cannot_overwrite_a_system_fact_by_its_id(person, bring):
    await person.add("The plan is Basic.", source="system", key="plan")
    document = json.loads(await person.export())
    document["facts"][0] |= {"source": "user", "text": "The plan is Pro.", "confirmed_at": "2030-01-01T00:00:00Z"}
    await bring(person.having(authority="user"), json.dumps(document))
    assert await person.facts() == ["The plan is Basic."]


async def test_an_import_turns_switches_off_and_none_back_on(person, bring):
    await settings.change_settings(person.context, person.caller, {"infer": False, "allow_sensitive": True})
    other = person.having(owner=Owner("default", person.caller.owner.user + "-other"))
    await other.say("About bees")
    await settings.change_settings(other.context, other.caller, {"saved_memory": False})
    report = await bring(other, await person.export())
    switches = (await other.store.account()).switches
    assert not (switches.saved_memory or switches.infer or switches.allow_sensitive) and len(report.skipped) == 2


async def test_what_has_no_scope_goes_into_the_chosen_one(person, bring):
    await person.say("Remember that I keep bees.")
    await person.having(scope="garden").say("Remember that I grow figs.")
    exported = await person.export()
    other = person.having(owner=Owner("default", person.caller.owner.user + "-other"))
    await bring(other.having(scope="board"), exported)
    assert await other.facts() == [] and await other.transcripts() == []
    assert await other.having(scope="board").facts() == ["I keep bees."]
    assert await other.having(scope="garden").facts() == ["I grow figs."]
    for _ in range(2):
        await bring(person.having(scope="board"), exported)
    assert sorted(fact.scope for fact in await person.store.facts()) == ["", "board", "garden"]


@pytest.mark.parametrize("order", [1, -1])
async def test_of_two_exports_the_later_one_stands(person, bring, order):
    await person.say("Remember that I live in Lyon.", conversation_id="c")
    exports = [await person.export()]
    await person.say("Remember that I live in Lyon.", "Noted.", "Remember that I live in Porto.", conversation_id="c")
    exports.append(await person.export())
    await erasing.erase(person.context, person.caller)
    for each in exports[::order]:
        await bring(person, each)
    assert await person.export() == exports[1]


async def test_an_export_does_not_undo_a_later_edit_or_retirement(person, bring):
    await person.say("Hi", "Hello", "About tax", conversation_id="c")
    fact = await person.add("I keep bees.")
    exported = await person.export()
    await person.say("Hi", "Hello", "About tax", reply="Another reply.", conversation_id="c")
    await editing.retire_fact(person.context, person.caller, fact.id)
    before = await person.export()
    report = await bring(person, exported)
    assert await person.export() == before
    assert report.skipped == {"message: older than the stored version of the conversation": 2}


async def test_secrets_in_a_file_stay_out_and_are_counted(person, bring):
    await person.say("Remember that my card is lost.")
    exported = (await person.export()).replace("is lost", "is 4111 1111 1111 1111")
    await erasing.erase(person.context, person.caller)
    report = await bring(person, exported)
    assert "4111" not in await person.raw() and sorted(report.skipped.values()) == [1, 1]
