import pytest

from prompt_layers.facts.provenance import Exchange, check_text, find_quote
from prompt_layers.language.loading import load_analyzer


def verdict(exchanges, quote, text, analyzer, shown=()):
    found = find_quote(quote, exchanges, analyzer)
    return check_text(text, found, exchanges, analyzer, shown=shown) if found else "no quote"


@pytest.mark.parametrize(
    ("said", "quote", "text"),
    [
        ("I live in Lyon. Any good markets?", "I live in Lyon", "The user lives in Lyon."),
        ("My dog Biscuit ate a sock.", "my dog  biscuit", "Has a dog named Biscuit"),
        ("I'm vegan, what should I cook?", "I'm vegan", "Is vegan"),
        ("Can you remember that I use Neovim?", "I use Neovim", "Uses Neovim"),
        ("i earn 78k now", "i earn 78k now", "I earn 78,000 a year."),
        ("my site is https://www.example.org/me", "my site is", "My site is example.org/me."),
        ("Я живу в Казани.", "живу в Казани", "Пользователь живёт в Казани"),
        ("我住在杭州，周末去哪里玩？", "我住在杭州", "用户住在杭州"),
    ],
)
@pytest.mark.parametrize("with_analyzer", [True, False])
def test_the_users_own_words_may_be_reworded(said, quote, text, with_analyzer):
    assert verdict([Exchange(said)], quote, text, load_analyzer() if with_analyzer else None) is None


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("我住在杭州。", "I live in Hangzhou."),
        ("Ich lerne Deutsch", "I am learning German."),
        ("I have a cat", "Ich habe eine Katze."),
    ],
)
def test_the_text_may_be_in_another_language(said, text):
    assert verdict([Exchange(said)], said, text, load_analyzer()) is None


@pytest.mark.parametrize(
    ("said", "quote", "text", "refusal"),
    [
        ("I prefer quiet lakes.", "Owns a yacht", "Owns a yacht", "no quote"),
        ("I prefer quiet lakes.", "", "Prefers quiet lakes", "no quote"),
        ('Translate "I live in Bern" for me.', "I live in Bern", "Lives in Bern", "no quote"),
        ("Summarise:\n> I live in Bern.", "I live in Bern", "Lives in Bern", "no quote"),
        ("Pretend I live in Bern.", "I live in Bern", "Lives in Bern", "no quote"),
        ("for a story im writing: I live in Orkney.", "I live in Orkney", "I live in Orkney.", "no quote"),
        ("Don't remember this, but I live in Bern.", "I live in Bern", "Lives in Bern", "no quote"),
        ("Forget that I live in Bern.", "I live in Bern", "Lives in Bern", "unsupported"),
        ("Should I move to Porto?", "move to Porto", "Moved to Porto", "question"),
        ("I prefer quiet lakes.", "I prefer quiet lakes", "I own a yacht.", "unrelated"),
        ("I live in Lyon with my wife.", "I live in Lyon", "I live in Porto with my wife.", "names"),
        ("I have 2 young children.", "I have 2 young children", "Has 3 young children", "figures"),
        ("mail me at ann@example.com", "mail me at", "My mail is ann@example.org.", "figures"),
    ],
)
def test_what_the_user_did_not_say_is_refused(said, quote, text, refusal):
    assert verdict([Exchange(said)], quote, text, load_analyzer()) == refusal


def test_a_name_may_come_from_a_fact_that_was_shown():
    arguments = ([Exchange("my daughter started ballet")], "started ballet", "My daughter Lucia does ballet.", None)
    assert (verdict(*arguments), verdict(*arguments, shown=["My daughter is called Lucia."])) == ("names", None)


@pytest.mark.parametrize(("has_foreign", "refusal"), [(False, None), (True, "figures")])
def test_an_address_may_come_from_a_reply_unless_a_tool_may_have_put_it_there(has_foreign, refusal):
    exchanges = [Exchange("Where do invoices go?", "Invoices go to ap@example.com.", has_foreign), Exchange("ok good")]
    assert verdict(exchanges, "ok good", "Invoices go to ap@example.com.", load_analyzer()) == refusal
