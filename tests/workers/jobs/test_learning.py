"""Guesses and their upkeep, with the real encoder and no worker model."""

import contextlib
from dataclasses import replace

import pytest

from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.language.encoder import loading
from prompt_layers.language.loading import load_analyzer
from prompt_layers.language.relations import relate
from prompt_layers.operations.account.settings import change_settings
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Origin
from prompt_layers.store.tasks import Task
from tests.support.chat import Person
from workers.job_context import JobContext


@pytest.fixture
def person(context, caller):
    return Person(context, caller)


async def live(desk, *messages):
    """Each is a conversation of its own, the first the oldest."""
    for number, message in enumerate(messages):
        await desk.store(message, "Sure.", days_ago=len(messages) - number)
    await desk.work()


async def as_if_stored_by_an_earlier_release(desk):
    change = desk.user.change(await desk.user.account())
    for conversation in await desk.user.all_conversations():
        change.set_progress(conversation, replace(conversation.progress, analysed=0))
    await change.commit()
    async with contextlib.aclosing(JobContext.around(desk.context)) as job_context:
        await job_context.worker_state.list_everything(Task(desk.user.keys.uid, "digest"))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Derby.", "Ich bin nach Bremen gezogen."),
        ("I live in Derby.", "I moved to Denver last week. Where do I vote?"),
        ("Ich wohne in Ulm.", "Ich wohne in Kiel."),
        ("I work for Norcott.", "i just started a new job at Halcyon"),
        ("My girlfriend Sara loves sailing.", "sara and i split up"),
        ("I have a motorbike.", "sold my motorbike"),
        ("I live in Lyon.", "i moved to braga last weekend, how do i get a tax number"),
        ("I drive a Skoda Fabia.", "sold the car this morning, do i cancel the insurance now"),
    ],
)
async def test_a_change_ends_the_older_fact_which_can_be_restored(desk, person, older, newer):
    await live(desk, older, newer)
    assert len(await person.facts()) == 1 and older not in await person.facts()
    ended = next(fact for fact in await desk.user.facts() if fact.text == older)
    await editing.restore_fact(desk.context, desk.caller, ended.id)
    await desk.work()
    assert older in await person.facts()


@pytest.mark.parametrize(
    "remarks",
    [
        ("I live in Graz.", "We moved to Buildkite for our CI."),
        ("I drive a Skoda Fabia.", "I bought an electric bicycle."),
        ("I have a dog.", "we adopted a cat"),
        ("I speak Polish.", "I speak Danish."),
        ("I do all my maps in QGIS.", "moved all my notes to obsidian"),
        ("I have a brother called Ivo.", "I have a grandmother."),
        ("I live in Graz.", "My sister moved to Linz."),
        ("Bitte antworte immer kurz, wenn ich auf Deutsch schreibe.", "Ich wohne jetzt in Kiel."),
    ],
)
async def test_an_unrelated_fact_stays(desk, person, remarks):
    await live(desk, *remarks)
    assert len(await person.facts()) == 2


async def test_an_end_that_names_one_fact_leaves_the_others(desk, person):
    ended, other = "I work at Norcott.", "I have a job as a platform engineer in Hamburg."
    await desk.store(f"{ended} {other}", "Noted.", days_ago=9)
    await desk.work()
    await live(desk, "last day at norcott done")
    assert other in await person.facts() and ended not in await person.facts()


async def test_a_change_that_was_told_with_its_day_still_holds_afterwards(desk, person):
    await desk.store("first day at Norcott today as a quantity surveyor, what should i ask", "Much.", days_ago=9)
    await desk.work()
    assert "Norcott" in await person.layer("user_memory")


async def test_a_paraphrase_is_merged_and_its_words_are_not_outdated(desk, person):
    await person.add("I have a dog named Bruno.")
    await desk.store("My dog is called Bruno. Which harness suits a beagle?", "A padded one.", days_ago=0)
    await desk.work()
    [fact] = [each for each in await desk.user.facts() if each.superseded_by is None]
    assert (fact.source, len(fact.origins)) == ("user", 2)
    await person.quote_all()
    assert "called Bruno" in await person.layer("recent_conversations")
    await editing.retire_fact(desk.context, desk.caller, fact.id)
    assert "Bruno" not in await person.layer("recent_conversations")


async def test_the_profile_is_grouped_by_subject_and_names_each_source(desk, person):
    await person.add("I work as a nurse.")
    await live(desk, "I live in Graz.")
    lines = (await person.layer("user_memory")).splitlines()
    assert lines[lines.index("Home:") + 1].startswith("- I live in Graz. (guess, 20")
    assert lines[lines.index("Work and study:") + 1].startswith("- I work as a nurse. (told, 20")


async def test_nothing_is_guessed_after_a_role_play_has_begun(desk, person):
    opening = ["I live in Graz.", "Nice.", "lass uns ein rollenspiel machen", "Gern."]
    await desk.store(*opening, id="game")
    await desk.work()
    await desk.store(*opening, "Ich wohne in Mordor.", "Oh.", id="game")
    await desk.work()
    assert await person.facts() == ["I live in Graz."]


async def test_deleting_a_guess_takes_only_its_clause_of_a_run_on(desk, person):
    await live(desk, "im a paramedic how do i sleep better after nights")
    [fact] = await desk.user.facts()
    await deleting.delete_fact(desk.context, desk.caller, fact.id)
    assert await person.transcripts() == [["[removed] how do i sleep better after nights", "Sure."]]


async def test_reading_again_brings_back_nothing_that_was_deleted_or_retired(desk, person):
    await live(desk, "been a proud resident of Zebulon for ten years", "I play the oboe.", "I keep bees.")
    for fact in await desk.user.facts():
        if "oboe" in fact.text:
            await editing.retire_fact(desk.context, desk.caller, fact.id)
        else:  # The earlier release had not learned these.
            change = desk.user.change(await desk.user.account())
            change.put_facts((), [fact.id])
            await change.commit()
    await deleting.delete_fact(desk.context, desk.caller, (await person.guess("I live in Zebulon.", Origin())).id)
    assert "Zebulon" in str(await person.transcripts())
    await as_if_stored_by_an_earlier_release(desk)
    await desk.work()
    assert await person.facts() == ["I keep bees."]


async def test_a_vague_forget_offers_the_fact_that_it_means(desk, person):
    await live(desk, "I make 64k a year before tax.", "I live in Graz.")
    question = "One message gives your salary. Shall I delete it?"
    await person.say("Forget my salary.", reply=question)
    assert "64k" in await person.raw()
    await person.say("Forget my salary.", question, "yes")
    assert "64k" not in await person.raw() and await person.facts() == ["I live in Graz."]


async def test_what_only_the_classifier_finds_sensitive_leaves_the_prompt_with_the_switch(desk, person):
    said = "I inject myself with Humira every fortnight."
    await change_settings(desk.context, desk.caller, {"allow_sensitive": True})
    await live(desk, said)
    assert "Humira" in await person.layer("user_memory")
    await change_settings(desk.context, desk.caller, {"allow_sensitive": False})
    assert "Humira" not in (await person.prompt()).memory


async def test_without_the_encoder_commands_work_and_the_rest_waits(desk, person, monkeypatch):
    def missing():
        raise EmbedderUnavailable("It is not here.")

    with monkeypatch.context() as patch:
        patch.setattr(loading, "load_encoder", missing)
        await person.say("Remember that I row.")
        await person.say("Forget my salary.")
        await live(desk, "I live in Graz.")
        assert await person.facts() == ["I row."]
    await desk.work()
    assert set(await person.facts()) == {"I row.", "I live in Graz."}


async def test_a_continuing_turn_runs_no_encoder(person, monkeypatch):
    await person.say("I live in Graz.")
    monkeypatch.setattr(type(loading.load_encoder()), "encode", lambda *_: pytest.fail("The encoder ran."))
    await person.say("I live in Graz.", "Noted.", "And I keep bees. Any tips?")
    assert len((await person.transcripts())[0]) == 4


async def test_no_reply_after_a_remark_off_the_record_is_quoted(desk):
    secret = "Don't remember this, but I'm interviewing at Palisade Bank."
    conversation = await desk.store("Hello.", "Hi.", secret, "Fine.", "What should I wear?", "For Palisade, a suit.")
    await desk.work()
    progress = (await desk.user.conversation(conversation.ref)).progress
    assert [progress.may_show_reply(position) for position in range(3)] == [True, False, False]


def test_no_other_news_ends_a_name():
    read = load_analyzer().read
    assert relate(read("Im Omar."), read("Im done with keto.")) == "both"


async def test_sharing_a_small_word_makes_no_rivals(desk, person, clock):
    await person.add("Im Ilse.")
    await desk.work()
    clock.advance(days=2)
    await live(desk, "im done with keto")
    assert sorted(await person.facts()) == ["Im Ilse.", "Im done with keto."]
