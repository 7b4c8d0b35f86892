"""What the worker model may do to a user's facts: from a conversation, and when it tidies the profile."""

import json
import re

import pytest

from prompt_layers.operations.facts import editing
from prompt_layers.operations.facts.saving import add_fact
from prompt_layers.operations.forgetting import deleting, erasing
from tests.support.chat import Person
from tests.support.upstream import Say
from tests.support.workers import Desk
from workers import control
from workers.jobs import review


@pytest.fixture
async def desk(make_context, caller, upstream):
    return Desk(await make_context(worker_model="small", upstream_url=upstream.url), caller)


@pytest.fixture
def answers(upstream):
    def play(**fields):
        upstream.script = lambda body: Say(json.dumps({"facts": [], "merge": []} | fields))

    play()
    return play


async def known(desk, text, source="inferred", days_ago=5):
    said_at = desk.context.clock() - days_ago * 86_400
    return await add_fact(desk.context, desk.caller, text, source=source, said_at=said_at)


def tidyings(upstream):
    return [each for each in upstream.chats if "material to tidy" in each.body["messages"][0]["content"]]


@pytest.mark.parametrize(
    ("talk", "text"),
    [
        (["we made it, were in hamburg!!"], "I live in Hamburg."),
        (["sold the car! got 4900"], "I no longer own a car."),
        (["i live in leeds"], "I live in Leeds, you see."),
        (["Netgo or Fibrely for broadband?", "Netgo is faster.", "ok going with Netgo"], "My broadband is from Netgo."),
    ],
)
async def test_the_models_wording_takes_the_place_of_a_guess_from_the_same_words(desk, answers, talk, text):
    answers(facts=[{"text": text, "quote": talk[-1]}])
    await desk.store(*talk)
    await desk.work()
    [subject] = [word for word in ("Hamburg", "car", "Leeds", "Netgo") if word in text]
    assert [each for each in await desk.facts() if re.search(subject, each, re.I)] == [text]


async def test_a_new_fact_replaces_the_one_that_it_names_and_that_can_be_undone(desk, answers):
    old = await known(desk, "I am building Shelfie, a pantry app.")
    text = "I am building Larder, a pantry app."
    answers(facts=[{"text": text, "quote": "renamed shelfie to Larder", "replaces": [old.id]}])
    await desk.store("renamed shelfie to Larder")
    await desk.work()
    assert await desk.facts() == [text]
    await editing.restore_fact(desk.context, desk.caller, old.id)
    assert old.text in await desk.facts()


@pytest.mark.parametrize(
    ("said", "source", "days_ago", "stays"),
    [
        ("last day at brightwell done", "user", 5, False),
        ("last day at brightwell done", "system", 5, True),
        ("last day at brightwell done", "user", 0, True),
        ("How big is Brightwell?", "user", 5, True),
        ("went to a wedding on saturday", "user", 5, True),
    ],
)
async def test_only_later_news_of_a_fact_retires_it(desk, answers, said, source, days_ago, stays):
    fact = await known(desk, "I work at Brightwell.", source, days_ago)
    answers(retire=[{"id": fact.id, "quote": said}])
    await desk.store(said)
    await desk.work()
    assert (fact.text in await desk.facts()) == stays


async def test_a_fuller_wording_takes_the_place_of_a_guess_with_another_subject(desk, answers):
    rough = await known(desk, "Le encanta la jardinería.")
    text = "Mi madre vive en Teruel y le encanta la jardinería."
    answers(facts=[{"text": text, "quote": "mi madre vive en Teruel", "rewords": [rough.id]}])
    await desk.store("mi madre vive en Teruel")
    await desk.work()
    assert await desk.facts() == [text]


async def test_another_scopes_facts_are_neither_shown_nor_touched(desk, answers, upstream):
    fact = await known(desk.within("board"), "I work at Brightwell.")
    answers(retire=[{"id": fact.id, "quote": "last day at brightwell done"}])
    await desk.store("last day at brightwell done")
    await desk.work()
    assert fact.text in await desk.facts() and fact.id not in str(upstream.last.body)


async def test_private_news_is_not_kept_but_ends_what_it_ends(desk, answers):
    fact = await known(desk, "I run marathons.")
    said = "i stopped running marathons because of my cancer"
    answers(facts=[{"text": "I have cancer and no longer run marathons.", "quote": said, "replaces": [fact.id]}])
    await desk.store(said)
    await desk.work()
    assert fact.text not in await desk.facts() and "cancer" not in str(await desk.facts())


async def test_nothing_is_taken_from_a_role_play_or_shown_of_what_is_off_the_record(desk, answers, upstream):
    answers(facts=[{"text": "I live in Orkney.", "quote": "I live in Orkney"}])
    await desk.store("Off the record, I keep ferrets.", "Ferrets, noted.", "lets roleplay", "Sure.", "I live in Orkney")
    await desk.work()
    assert await desk.facts() == [] and "errets" not in str(upstream.last.body)


@pytest.mark.parametrize("undo", [deleting.delete_fact, editing.retire_fact])
async def test_rereading_brings_back_nothing_that_was_deleted_or_retired(desk, answers, clock, undo):
    await desk.store("How do tides form?", "By the moon.", "i have two siamese cats")
    await desk.work()
    [guess] = await desk.user.facts()
    await undo(desk.context, desk.caller, guess.id)
    answers(facts=[{"text": "I keep a pair of Siamese cats.", "quote": "i have two siamese cats"}])
    await control.run_refresh(desk.context, desk.caller.owner, reread=True)
    assert await desk.facts() == []


async def test_the_profile_is_tidied_a_week_after_a_change_and_then_left_alone(desk, answers, upstream, clock):
    porter = await known(desk, "Parcels reach me through the porter.", days_ago=9)
    locker = await known(desk, "Parcels now go to the locker, as the porter has left.")
    rough = await known(desk, "Mostly python.")
    answers(retire=[{"id": porter.id, "by": locker.id}], reword=[{"id": rough.id, "text": "I mostly use Python."}])
    await desk.work()
    assert not tidyings(upstream)
    for _ in range(4):
        clock.advance(days=7)
        await desk.run("tidy")
        await desk.run("review")
    assert sorted(await desk.facts()) == ["I mostly use Python.", locker.text] and len(tidyings(upstream)) == 2


async def test_tidying_merges_repeats_under_the_stated_wording(desk, answers, clock):
    stated = await known(desk, "I don't eat fish.", "user")
    guess = await known(desk, "Yo no como pescado.")
    answers(merge=[{"ids": [stated.id, guess.id], "text": "I never eat fish."}])
    await control.run_refresh(desk.context, desk.caller.owner, reread=True)
    assert await desk.facts() == [stated.text]


async def test_tidying_adds_nothing_and_loses_nothing(desk, answers, upstream):
    texts = ["I have a cat called Miso.", "My oboe needs new reeds.", "I live in Leeds.", "I like olives."]
    cat, oboe, home, olives = [await known(desk, text, days_ago=9 - at) for at, text in enumerate(texts)]
    answers(
        retire=[{"id": cat.id, "by": oboe.id}, {"id": home.id, "by": "fact_0"}],
        merge=[{"ids": [cat.id, oboe.id], "text": "I have a cat called Miso."}],
        reword=[{"id": home.id, "text": "I live in Leeds with Tom."}, {"id": olives.id, "text": "I dislike olives."}],
    )
    await control.run_refresh(desk.context, desk.caller.owner, reread=True)
    assert tidyings(upstream) and await desk.facts() == texts


async def test_erasing_a_user_takes_their_planned_tidying(desk, answers):
    await known(desk, "I live in Leeds.")
    await desk.work()
    await erasing.erase(desk.context, desk.caller)
    assert "untidied" not in str(await Person(desk.context, desk.caller).raw())


async def test_a_fact_that_is_reworded_during_its_review_is_reviewed_again(desk, answers, monkeypatch):
    fact = await known(desk, "I keep bees.", "user")
    reviewed = []

    async def reconcile(context, owner, listed, facts):
        reviewed.append(listed.text)
        await editing.edit_fact(desk.context, desk.caller, fact.id, text="I keep wasps.")

    monkeypatch.setattr(review, "reconcile", reconcile)
    await desk.work()
    assert reviewed == ["I keep bees.", "I keep wasps."]
