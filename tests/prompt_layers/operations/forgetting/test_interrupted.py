"""Operations of several writes: each write is small, and one that fails is made up by asking again."""

import contextlib
import itertools
import math
from dataclasses import replace

import pytest

from prompt_layers.errors import NotFound, StoreUnavailable
from prompt_layers.operations.conversations import ingesting
from prompt_layers.operations.forgetting import deleting, deletion, erasing, sweeping
from prompt_layers.records import Citation, Insight, Owner
from tests.support.chat import Person
from tests.support.commits import at_commit, fail

BATCH = 8


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in (deletion, erasing, sweeping, ingesting):
        monkeypatch.setattr(module, "MOST_TURNS", BATCH)


async def fill(person):
    await person.say("Remember that I live in Zebulon and that I row.", reply="Zebulon it is.", conversation_id="told")
    for number in range(10):
        await person.post(f"I live in Zebulon. Is route {number} flat?", "Mostly.", id=f"short-{number}")
    long = [text for n in range(20) for text in (f"Step {n}. I live in Zebulon.", f"Done {n}.")]
    await person.post(*long, id="long")
    await person.quote_all()
    first = (await person.store.turns((await person.store.listed([""], 1))[0].ref))[0].messages[0]
    change = person.store.change(await person.store.account())
    change.put_insights([Insight("i", "Talks of Zebulon.", "", "low", 1, 2, False, (Citation("long", first.id),))])
    await change.commit()


async def delete_fact(person):
    for fact in await person.store.facts():
        if "Zebulon" in fact.text:
            await deleting.delete_fact(person.context, person.caller, fact.id)


async def delete_conversations(person):
    for name in ("told", "long"):
        with contextlib.suppress(NotFound):
            await deleting.delete_conversation(person.context, person.caller, name)


async def expire(person):
    everything = await person.store.all_conversations()
    await deleting.expire_conversations(person.context, person.caller.owner, everything, math.inf)


async def long_history(person):
    await person.say(*(f"Line {number}" for number in range(41)), conversation_id="resent")


OPERATIONS = {
    "fact": delete_fact,
    "topic": lambda person: deleting.forget(person.context, person.caller, "Zebulon"),
    "conversations": delete_conversations,
    "everything": lambda person: deleting.forget_everything(person.context, person.caller),
    "erase": lambda person: erasing.erase(person.context, person.caller),
    "retention": expire,
    "history": long_history,
}


async def state(person):
    facts = [(fact.text, [each.quote for each in fact.origins]) for fact in await person.store.facts()]
    pending = [each for each in (await person.store.account()).tombstones if each.pending]
    mentions = (await person.raw()).count("Zebulon")
    return await person.transcripts(), facts, len(await person.store.insights()), pending, mentions


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("name", OPERATIONS)
async def test_failed_at_any_write_and_run_again_it_ends_as_if_undisturbed(context, caller, name, lands):
    async def fresh(number):
        person = Person(context, replace(caller, owner=Owner("default", f"{caller.owner.user}-{number}")))
        await fill(person)
        return person

    operation, undisturbed = OPERATIONS[name], await fresh(0)
    before = await state(undisturbed)
    await operation(undisturbed)
    expected = await state(undisturbed)
    assert expected != before
    for number in itertools.count():
        person = await fresh(number + 1)
        with at_commit(number, fail, landed=lands) as reached, contextlib.suppress(StoreUnavailable):
            await operation(person)
        if not reached:
            break
        await operation(person)
        assert await state(person) == expected, f"write {number}"
    assert number > 2


async def test_a_conversation_that_goes_on_during_a_deletion_loses_only_what_was_named(person, monkeypatch):
    await fill(person)
    sweep_derived, said = sweeping.sweep_derived, []

    async def interrupted(context, owner, derived, batch, target):
        if batch[0].conversation.id == "long" and len(said) < 2:
            said.append(f"Meanwhile {len(said)}.")
            await person.say(said[-1], reply="You live in Zebulon. Fine.", conversation_id="long")
        await sweep_derived(context, owner, derived, batch, target)

    monkeypatch.setattr(sweeping, "sweep_derived", interrupted)
    await delete_fact(person)
    held = await person.raw()
    assert "Zebulon" not in held and all(each in held for each in (*said, "Step 19", "Fine."))
