import pytest

from prompt_layers.operations.facts.listing import visible_facts
from prompt_layers.operations.facts.saving import add_fact
from prompt_layers.operations.facts.searching import rank_facts

FACTS = [
    "I am vegetarian.",
    "My dog is called Biscuit.",
    "I live in Lisbon.",
    "I play jazz piano.",
    "I write Python and Go.",
    "Our supplier's number is QX-4471.",
]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("What can I eat?", [FACTS[0]]),
        ("pets", [FACTS[1]]),
        ("Wo wohne ich?", [FACTS[2]]),
        ("music", [FACTS[3]]),
        ("programming languages", [FACTS[4]]),
        ("QX-4471", [FACTS[5]]),
        ("the boiling point of nitrogen", []),
    ],
)
async def test_facts_are_found_by_meaning_and_by_words(make_recall, caller, query, best):
    search = await make_recall()
    for text in FACTS:
        await add_fact(search.context, caller, text)
    found = await rank_facts(search, caller.owner, await visible_facts(search.context, caller), query)
    assert [fact.text for fact in found] == best
