"""Deletions and their previews, as HTTP."""

import html
import re

import pytest

from prompt_layers.caller import Caller
from prompt_layers.facts.drafting import NewFact
from prompt_layers.operations.facts import saving
from prompt_layers.operations.facts.revising import revise
from prompt_layers.records import Origin, Owner
from tests.support.keyed import ADMIN, address, fact_texts, store

CHANGED = "Nothing was deleted, because what would go has changed"


@pytest.fixture
def post(keyed, user):
    visitor = keyed.visitor(ADMIN)
    return lambda form, path="/delete", **query: (
        visitor.post(address(path, user, **query), data=form, follow_redirects=True).text
    )


def confirmed(preview, *unticked):
    """The form that the preview's button sends."""
    fields = re.findall(r'type="hidden" name="(kind|target|ref|listed|previewed)" value="([^"]*)"', preview)
    ticked = re.findall(r'name="goes" value="([^"]*)" checked', preview)
    goes = [key for key in ticked if key not in unticked]
    return {name: html.unescape(value) for name, value in fields} | {"goes": goes, "confirmed": "yes"}


def test_a_topic_that_has_grown_is_previewed_again_with_its_unticks(post, user):
    kept = user.memory("POST", "/facts", {"text": "I owe Fergus a book."})
    store(user, "Where is Fergus?")
    form = confirmed(post({"kind": "topic", "target": "Fergus"}), kept["id"])
    user.chat("Remember that Fergus is my neighbour.")
    again = post(form)
    assert CHANGED in again and "my neighbour" in again and len(fact_texts(user)) == 2
    assert "confirmed" not in re.search(r'data-posted="([^"]*)"', again)[1]
    assert "Deleted 1 fact" in post(confirmed(again))
    assert CHANGED not in post(confirmed(again))
    assert fact_texts(user) == ["I owe Fergus a book."]


def test_a_conversation_that_has_gone_on_is_previewed_again_but_not_for_a_new_insight(post, keyed, user):
    stored = store(user, "Plan a picnic", "Where?", id="picnic")
    preview = post({"kind": "conversation", "target": "picnic"})
    assert "Plan a picnic</q> with its <b>2 messages</b>." in preview
    store(user, "Plan a picnic", "Where?", "By the lake", id="picnic")
    again = post(confirmed(preview))
    assert CHANGED in again and "By the lake" in again
    keyed.add_insight(user, "Plans picnics.", stored)
    assert "Deleted 1 insight and 1 whole conversation (3 messages)." in post(confirmed(again))


@pytest.mark.parametrize("scope", ["", "work"])
def test_a_fact_that_was_said_again_is_previewed_again(post, user, scope):
    fact = user.memory("POST", "/facts", {"text": "I keep bees."})
    preview = post({"kind": "fact", "target": fact["id"]})
    store(user.having(scope=scope), "I keep bees.")
    assert CHANGED in post(confirmed(preview)) and fact_texts(user) == ["I keep bees."]


def test_a_topics_preview_names_the_scopes_that_it_did_not_search(post, keyed, user):
    store(user.having(scope="garden"), "Where is Fergus?")
    form = {"kind": "topic", "target": "Fergus"}
    page = post(form)
    assert "Other scopes are not searched" in page and 'scope=garden">garden</button>' in page
    bound = keyed.visitor(user.having(scope="work").memory("POST", "/links")["url"])
    page = bound.post(address("/delete", user, scope="work"), data=form).text
    assert "Other scopes are not searched" in page and "garden" not in page


@pytest.mark.parametrize(
    ("path", "form", "left"),
    [
        ("/memory", {"action": "confirm"}, ["I keep bees."]),
        ("/guesses", {"action": "confirm"}, ["I keep bees."]),
        ("/memory", {"action": "edit", "text": "I keep bees.", "until": "2999-01-01"}, ["I keep bees."]),
        ("/memory", {"action": "edit", "text": "I keep wasps."}, ["I keep wasps."]),
        ("/guesses", {}, []),
    ],
)
def test_a_guess_outlasts_its_conversation_once_it_is_confirmed_or_edited(post, keyed, user, path, form, left):
    [message] = store(user, "I keep bees.", id="hives")["messages"]
    guess = NewFact("I keep bees.", "inferred", "", Origin("hives", message["id"], "I keep bees."))
    caller = Caller(Owner("default", user.name))
    saved = keyed.in_store(
        lambda context: revise(context, caller, lambda facts: saving.save_fact(facts, guess, replace=False))
    )
    post(form | {"id": saved.fact.id}, path)
    user.memory("DELETE", "/conversations/hives")
    facts = user.memory("GET", "/facts")["data"]
    assert [fact["text"] for fact in facts] == left
    assert not [origin for fact in facts for origin in fact["origins"] if origin.get("quote")]
