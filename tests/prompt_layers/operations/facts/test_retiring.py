"""What only stopped being true is retired, and the user's newer word is never hidden."""

import pytest

from prompt_layers import limits
from prompt_layers.errors import FactConflict, FactRefused, Forbidden
from prompt_layers.operations.conversations.search import search
from prompt_layers.operations.facts import editing
from prompt_layers.search.service import SearchService
from tests.support.chat import Person
from tests.support.clock import DAY
from tests.support.workers import work


async def outdated(person, query):
    hits = await search(SearchService(person.context), person.caller, query, limit=20)
    return {hit.text: hit.outdated for hit in hits if hit.role == "user"}


async def test_a_retired_fact_and_its_sentences_leave_the_prompt_and_come_back(person):
    said = ["I keep bees. Which smoker is best?", "Do bees sleep?"]
    for text in said:
        await person.say(text)
    fact = await person.add("I keep bees.")
    await person.quote_all()
    assert (await editing.retire_fact(person.context, person.caller, fact.id)).status(
        person.context.clock()
    ) == "retired"
    memory = (await person.prompt()).memory
    assert "keep bees" not in memory and "Which smoker" in memory and "Do bees sleep" in memory
    assert await outdated(person, "bees") == {said[0]: True, said[1]: False}
    assert len(await person.transcripts()) == 2 and "[removed]" not in str(await person.transcripts())

    assert (await editing.restore_fact(person.context, person.caller, fact.id)).id == fact.id
    assert (await person.prompt()).memory.count("I keep bees") == 2


async def test_a_retired_guess_is_not_guessed_again_but_can_be_stated(person):
    await person.say("I live in Narnia.")
    await work(person)
    await editing.retire_fact(person.context, person.caller, (await person.store.facts())[0].id)
    await person.say("I live in Narnia. Is it cold?")
    await work(person)
    assert await person.facts() == [] and (await outdated(person, "Narnia"))["I live in Narnia. Is it cold?"] is False
    await person.say("Remember that I live in Narnia.")
    assert await person.facts() == ["I live in Narnia."]


async def test_restoring_supersedes_the_successor_and_lifts_an_end_that_has_passed(person, clock):
    lyon = await person.add("I live in Lyon.")
    await person.add("I live in Porto.", replace=True)
    away = await person.add("I am on leave.", expires_at=clock() + DAY)
    clock.advance(days=2)
    for fact in (lyon, away):
        await editing.restore_fact(person.context, person.caller, fact.id)
    assert await person.facts() == ["I live in Lyon.", "I am on leave."]


async def test_a_system_fact_is_neither_retired_by_the_user_nor_displaced_by_a_restore(person):
    lyon = await person.add("I live in Lyon.")
    record = await person.add("Lives in Porto.", source="system")
    with pytest.raises(FactConflict):
        await editing.restore_fact(person.context, person.caller, lyon.id)
    with pytest.raises(Forbidden):
        await editing.retire_fact(person.context, person.having(authority="user").caller, record.id)


@pytest.mark.parametrize(
    ("stated", "remark"),
    [
        ("I'm vegan.", "I'm not vegan anymore."),
        ("I live in Lyon.", "We moved to Porto in June."),
        ("I drink coffee.", "I no longer drink coffee."),
        ("I work at Initech.", "I now work at Globex."),
    ],
)
async def test_a_newer_remark_retires_a_stated_fact_and_is_not_outdated(person, stated, remark):
    await person.say(f"Remember that {stated}")
    await person.say(remark)
    await work(person)
    memory = (await person.prompt()).memory
    assert stated not in memory and remark[:12] in memory
    assert (await outdated(person, remark))[remark] is False


async def test_where_a_contradiction_is_only_likely_both_stand(person):
    await person.say("Remember that I work at Initech.")
    for _ in range(2):
        await person.say("I work for Maria.")
        await work(person)
    assert await person.facts() == ["I work at Initech.", "I work for Maria."]
    await person.say("Remember that I work at Globex.")
    assert await person.facts() == ["I work at Globex."]


async def test_where_contradictions_are_refused_a_newer_remark_stands_beside_the_fact(make_context, caller):
    person = Person(await make_context(on_conflict="refuse"), caller)
    await person.say("Remember that I live in Lyon.")
    await person.say("I moved to Porto.")
    await work(person)
    assert await person.facts() == ["I live in Lyon.", "I moved to Porto."]


async def test_an_end_goes_with_the_wording_that_gave_it(person, clock):
    async def reworded(fact, text):
        return (await editing.edit_fact(person.context, person.caller, fact.id, text=text)).expires_at

    stay = await person.add("I am staying in Lyon until Friday.")
    assert await reworded(stay, stay.text.replace("Lyon", "Nice")) == stay.expires_at
    assert await reworded(stay, "I have settled in Nice.") is None
    loan = await person.add("I have a hire car.", expires_at=clock() + DAY)
    assert await reworded(loan, "I have a hired car.") == loan.expires_at


async def test_an_edit_never_turns_a_fact_into_a_mere_interest(person):
    fact = await person.add("I row.")
    with pytest.raises(FactRefused, match="allow_sensitive"):
        await editing.edit_fact(person.context, person.caller, fact.id, text="I take insulin.")
    assert await person.facts(everything=True) == ["I row."]


async def test_one_scopes_history_does_not_push_out_anothers(person, monkeypatch):
    monkeypatch.setattr(limits, "PAST_FACTS", 2)
    board = person.having(scope="board")
    for city in ("Lyon", "Porto"):
        await person.add(f"I live in {city}.", replace=True)
    for number in range(6):
        await board.add(f"My desk is D{number}.", key="desk")
    assert len(await person.facts(everything=True)) == 2 and len(await board.facts(everything=True)) == 2 + 3


@pytest.mark.parametrize(
    "said",
    [
        ["Remember that I live in Lyon.", "Remember that I live in Porto until Friday."],
        ["Remember:\n- I work at Initech\n- I work at Globex"],
    ],
)
async def test_a_stay_or_a_second_job_is_no_new_version_of_a_fact(person, said):
    for text in said:
        await person.say(text)
    assert len(await person.facts()) == 2
