from pathlib import Path

import pytest

from prompt_layers.language.infer import infer, supports
from tests.support.cases import table


@pytest.mark.parametrize(("message", "expected"), table(Path(__file__).with_name("cases") / "infer.txt"))
def test_a_message_gives_just_what_lasts(message, expected):
    found = infer(message)
    assert [each.text for each in found] == expected
    assert all(each.quote in message for each in found)


@pytest.mark.parametrize(
    ("message", "quote", "claim"),
    [
        ("I live in Lyon. Any good markets?", "I live in Lyon", "The user lives in Lyon."),
        ("My dog Biscuit ate a sock.", "my dog  biscuit", "Has a dog named Biscuit"),
        ("I can't stand olives.", "I can't stand olives.", "Dislikes olives"),
        ("I'm vegan, what should I cook?", "I'm vegan", "Is vegan"),
        ("Can you remember that I use Neovim?", "I use Neovim", "Uses Neovim"),
        ("Update the supplier to Okonkwo.", "Update the supplier to Okonkwo", "The supplier is Okonkwo."),
        ("My sister lives in Porto.", "My sister lives in Porto", "The user's sister lives in Porto."),
        ("Я живу в Казани.", "живу в Казани", "Пользователь живёт в Казани"),
        ("我住在杭州，周末去哪里玩？", "我住在杭州", "用户住在杭州"),
    ],
)
def test_a_claim_that_the_user_made_is_supported(message, quote, claim):
    assert supports(message, quote, claim)


@pytest.mark.parametrize(
    ("message", "quote", "claim"),
    [
        ("I prefer quiet lakes.", "Owns a yacht", "Owns a yacht"),
        ("I prefer quiet lakes.", "I prefer quiet lakes", "Owns a yacht named Borealis"),
        ("I prefer quiet lakes.", "", "Prefers quiet lakes"),
        ("I live in Lyon with my wife.", "I live in Lyon with my wife", "Lives in Porto with their wife"),
        ("I have 2 young children.", "I have 2 young children", "Has 3 young children"),
        ("I don't like olives.", "like olives", "Likes olives"),
        ("I like olives.", "I like olives", "Dislikes olives"),
        ("My sister lives in Porto.", "lives in Porto", "Lives in Porto"),
        ("Should I move to Porto?", "move to Porto", "Moved to Porto"),
        ("Write a poem about a yacht.", "a yacht", "Has a yacht"),
        ('Translate "I live in Bern" for me.', "I live in Bern", "Lives in Bern"),
        ("Summarise:\n> I live in Bern.", "I live in Bern", "Lives in Bern"),
        ("Pretend I live in Bern.", "I live in Bern", "Lives in Bern"),
        ("Forget that I live in Bern.", "I live in Bern", "Lives in Bern"),
        ("Don't remember this, but I live in Bern.", "I live in Bern", "Lives in Bern"),
        ("我住在杭州。", "我住在杭州", "Lives in Hangzhou"),
    ],
)
def test_an_invented_or_twisted_claim_is_not_supported(message, quote, claim):
    assert not supports(message, quote, claim)
