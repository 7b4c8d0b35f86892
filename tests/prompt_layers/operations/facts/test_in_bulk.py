"""Many guesses at once, and pasted memories."""

from dataclasses import replace

import pytest

from prompt_layers import limits
from prompt_layers.errors import Invalid
from prompt_layers.facts.drafting import NewFact
from prompt_layers.operations.facts import guesses, pasting, saving
from prompt_layers.operations.facts.pasting import Pasted
from prompt_layers.operations.facts.revising import revise
from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Origin
from workers.importers.pasted import read_pasted


async def test_a_guess_that_contradicts_a_stated_fact_is_not_confirmed_unasked(person):
    await person.add("I live in Lyon.")
    harmless = await person.add("I keep bees.", source="inferred")
    remark = NewFact("I live in Porto.", "inferred", "", Origin("c", "m"))
    beside = await revise(person.context, person.caller, lambda facts: saving.save_fact(facts, remark, replace=False))
    result = await guesses.confirm_guesses(person.context, person.caller, {harmless.id, beside.fact.id})
    assert result.confirmed == 1 and [why.rivals for _, why in result.held_back] == [["I live in Lyon."]]
    assert "I live in Lyon." in await person.facts()


async def test_rejecting_takes_only_guesses_that_the_caller_may_change(person):
    ids = {(await person.add("I keep bees.", source="inferred")).id}
    confined = person.having(scope="work", confined=True)
    ids.add((await confined.add("I sail.")).id)
    assert await guesses.reject_guesses(person.context, confined.caller, ids) == 0
    assert await guesses.reject_guesses(person.context, replace(confined.caller, confined=False), ids) == 1


@pytest.mark.parametrize(
    ("text", "memories"),
    [
        ("Lives in Leeds.\r\n\r\nHas a cat.", ["Lives in Leeds.", "Has a cat."]),
        ("Sure, here it is.\n## Work\n1. **Job:** nurse\n2) Uses vim\nAnything else?", ["Job: nurse", "Uses vim"]),
        (
            "```\n[2024-03-02] - Has a cat.\n[unknown] - Sails.\n[2024-13-45]. Rows.\n```",
            ["Has a cat.", "Sails.", "Rows."],
        ),
        ("Ann is a nurse. Ann sails. Ann has a cat.", ["Ann is a nurse.", "Ann sails.", "Ann has a cat."]),
        ("---", []),
        ("| Topic | Detail |\n|:--|---|\n| **Pet** | Cat |\n| 2 | Sails |", ["Pet: Cat", "Sails"]),
        ("- Sails\n- Rows\n| Pet | Cat | Tom |", ["Sails", "Rows", "Pet: Cat, Tom"]),
        ("I sail.\nGardening\nI grow figs.\nHobbies", ["I sail.", "I grow figs."]),
        ("- Sails\nFood and drink\n- Likes tea", ["Sails", "Likes tea"]),
        ("Vegetarian\nLikes tea\nI sail\n| Pet | Cat |", ["Vegetarian", "Likes tea", "I sail", "Pet: Cat"]),
    ],
)
def test_the_memories_of_a_pasted_text_are_found(text, memories):
    assert [each.text for each in read_pasted(text, 2e9).memories] == memories


def test_too_many_pasted_memories_are_refused_whole():
    with pytest.raises(Invalid, match="at most"):
        read_pasted("Sails.\n" * (limits.PASTED_MEMORIES + 1), 2e9)


async def test_a_pasted_memory_that_was_deleted_here_returns_only_if_the_user_insists(person):
    await deleting.delete_fact(person.context, person.caller, (await person.add("I keep bees.")).id)
    memories = [Pasted("I keep bees."), Pasted("I sail."), Pasted("I sail.")]
    paste = pasting.Paste(person.caller, None, lambda fact, others: [])
    verdicts = await pasting.preview_pasted(person.context, paste, memories)
    assert [(each.doubts, each.refusal) for each in verdicts] == [(["deleted"], None), ([], None), ((), "known")]
    assert (await pasting.save_pasted(person.context, paste, memories, ())).left == memories[:1]
    assert await person.facts() == ["I sail."]
    assert (await pasting.save_pasted(person.context, paste, memories, memories[:1])).left == []
    assert sorted(await person.facts()) == ["I keep bees.", "I sail."]
