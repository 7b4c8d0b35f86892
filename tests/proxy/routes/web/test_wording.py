"""What the page says of people, imports and changes, as HTTP."""

import json
import re
from dataclasses import replace

import pytest

from tests.support.keyed import ADMIN, address, fact_texts


@pytest.fixture
def admin(keyed):
    visitor = keyed.visitor(ADMIN)
    visitor.follow_redirects = True
    return visitor


def introduce(user, name):
    replace(user, extra={"X-OpenWebUI-User-Name": name}).chat("Hello")


def test_a_person_is_shown_by_name_and_the_operator_sees_the_id_too(keyed, admin, user):
    introduce(user, "Ines%20Duarte")
    both = f"<bdi>Ines Duarte</bdi> ({user.name})"
    assert f"Profile of {both}" in admin.get(address("/memory", user)).text
    assert f"A link for {both}" in admin.post(address("/link", user)).text
    own = keyed.visitor(user.memory("POST", "/links")["url"])
    page = own.post(address("/delete", user), data={"kind": "everything"}).text
    assert "Erase everything about <bdi>Ines Duarte</bdi>?" in page and "Whose memory: Ines Duarte" in page


def test_users_are_found_without_accents_and_by_words_in_any_order(user):
    introduce(user, "Zo%C3%AB%20%C3%85berg-M%C3%B8ller")
    for query, is_found in (("zoe", True), ("moller ZOË", True), ("zoe smith", False)):
        assert (user.name in json.dumps(user.memory("GET", f"/users?query={query}"))) == is_found, query


def test_an_import_names_switches_and_records_as_the_page_does(keyed, user):
    user.memory("PATCH", "/settings", {"allow_sensitive": True, "infer": False})
    user.memory("POST", "/facts", {"text": "The plan is Gold.", "source": "system"})
    export = user.request("GET", "/v1/memory/export").content
    taker = keyed.product.user(key=ADMIN)
    visitor = keyed.visitor(taker.memory("POST", "/links")["url"])

    def imported():
        return json.loads(visitor.post(address("/import", taker), content=export).text.splitlines()[-1])["lines"][1:]

    refused = "Skipped 1 fact: only the operator may import trusted records."
    assert imported() == ["Guesses are now off.", "Sensitive topics is now on.", refused]
    taker.memory("PATCH", "/settings", {"allow_sensitive": False})
    left_off = "Skipped 1 setting: Sensitive topics is off here, and an import does not change that."
    assert imported() == [refused, left_off]


def test_pasted_lines_that_contradict_each_other_are_named_and_count_once(admin, user):
    user.memory("POST", "/facts", {"text": "I live in Perth."})
    form = {"text": "I live in Leeds.\nI live in York."}
    preview = admin.post(address("/paste", user), data=form).text
    assert re.findall("contradicts “([^”]*)” in this list", preview) == ["I live in York.", "I live in Leeds."]
    page = admin.post(address("/paste", user), data=form | {"save": "yes", "insist": ["0", "1"]}).text
    assert "Saved 1 fact. A later line replaced 1 other." in page and fact_texts(user) == ["I live in York."]


def test_an_empty_list_of_guesses_names_the_switch_that_is_off(admin, user):
    user.memory("PATCH", "/settings", {"infer": False})
    assert "“Guesses” are switched off" in admin.get(address("/guesses", user)).text


def test_saving_says_when_the_fact_was_known_or_has_thereby_ended(admin, user):
    def status(**form):
        page = admin.post(address("/memory", user), data={"text": "I ski.", **form}).text
        return re.search(r'class="saved" role="status">(.*?)<', page)[1]

    assert [status(action="add"), status(action="add")] == ["Saved", "Known already"]
    assert status(action="add", until="2999-01-01") == "Saved"
    [fact] = user.memory("GET", "/facts")["data"]
    assert "Its last day has passed" in status(action="edit", id=fact["id"], until="2001-01-01")


def test_the_inspector_counts_one_token_in_the_singular(admin, user):
    page = admin.post(address("/inspector", user), data={"text": "Hi"}).text
    assert ": 1 token." in page and " 1 tokens" not in page
