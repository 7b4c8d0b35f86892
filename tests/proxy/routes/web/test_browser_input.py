"""The page loses no input and does not mislead, in Chromium."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.support import exports
from tests.support.browser import enter, press
from tests.support.keyed import ADMIN, address, fact_texts


def edit(page, user, text):
    fact = user.memory("POST", "/facts", {"text": text})
    page.goto(address("/memory", user, edit=fact["id"]))
    expect(page.get_by_label("The fact")).to_be_focused()
    return f"/facts/{fact['id']}"


def test_an_edit_that_meets_a_conflict_says_so_and_keeps_the_text(page, user):
    fact = edit(page, user, "I keep bees.")
    user.memory("PATCH", fact, {"text": "I keep wasps."})
    enter(page, "The fact", "I keep hens.")
    expect(page.get_by_role("alert")).to_contain_text("changed to I keep wasps.")
    page.reload()
    expect(page.get_by_label("The fact")).to_have_value("I keep hens.")
    assert fact_texts(user) == ["I keep wasps."]

    user.memory("DELETE", fact)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("deleted")
    expect(page.get_by_label("A new fact")).to_have_value("I keep hens.")
    press(page, "Remember")
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert fact_texts(user) == ["I keep hens."]


def test_an_edit_asks_before_it_replaces_another_fact_or_saves_something_sensitive(page, user):
    user.memory("POST", "/facts", {"text": "I live in Lyon."})
    edit(page, user, "I like Porto.")
    enter(page, "The fact", "I live in Porto.")
    expect(page.get_by_role("alert")).to_contain_text("This contradicts “I live in Lyon.”")
    assert sorted(fact_texts(user)) == ["I like Porto.", "I live in Lyon."]
    press(page, "Replace it")
    page.get_by_role("link", name="Edit: I live in Porto.").click()
    enter(page, "The fact", "I have diabetes.")
    expect(page.get_by_role("alert")).to_contain_text("sensitive")
    assert fact_texts(user) == ["I live in Porto."]
    press(page, "Save it anyway")
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert fact_texts(user) == ["I have diabetes."]


def test_an_edit_uses_the_visitors_time_zone_and_can_change_the_kind(page, user):
    fact = edit(page, user, "I am away.")
    # At any hour, one of these two is on another day than UTC.
    zone = "Pacific/Kiritimati" if datetime.now(ZoneInfo("UTC")).hour >= 10 else "Pacific/Pago_Pago"
    page.evaluate("zone => keep('memstrata-zone', zone)", zone)
    page.get_by_label("Kind").select_option("How to answer")
    enter(page, "The fact", "Answer in French until tomorrow.")
    expect(page.get_by_role("region", name="How to answer")).to_contain_text("French")
    saved = user.memory("GET", fact)
    end = datetime.fromisoformat(saved["expires_at"]).astimezone(ZoneInfo(zone))
    assert saved["kind"] == "instruction"
    assert (end.date(), end.hour) == (datetime.now(ZoneInfo(zone)).date() + timedelta(days=1), 23)


def test_typed_text_outlasts_another_action_and_a_refusal_in_plain_words(page, user):
    user.memory("POST", "/facts", {"text": "I keep bees."})
    page.goto("/memory")
    page.get_by_label("A new fact").fill("I am in Rome.")
    press(page, "No longer true")
    expect(page.get_by_role("status")).to_be_visible()
    page.get_by_text("Only for a while").click()
    page.get_by_label("Last day").fill("2020-01-01")
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_have_text("That last day has already passed.")
    expect(page.get_by_label("A new fact")).to_have_value("I am in Rome.")


def test_an_ended_link_says_so_and_gives_the_text_back(page, user):
    page.goto("/memory")
    user.memory("DELETE", "/links")
    enter(page, "A new fact", "I keep bees.")
    expect(page.get_by_role("heading", name="This link has ended")).to_be_visible()
    expect(page.get_by_label("What you typed")).to_have_value("I keep bees.")
    assert fact_texts(user) == []
    page.goto(user.memory("POST", "/links")["url"])
    press(page, "Continue")
    expect(page.get_by_label("A new fact")).to_have_value("I keep bees.")


def test_back_and_reload_make_no_second_link_and_a_scoped_key_revokes_only_its_own(blank, keyed, user):
    page = blank
    unscoped = keyed.visitor(user.memory("POST", "/links")["url"])
    page.goto(address("/settings", user, scope="work"))
    enter(page, "Key", keyed.key(app="default", scope="work"))
    press(page, "Make a link")
    link = page.get_by_label("The link").input_value()
    page.reload()
    page.get_by_role("main").get_by_role("link", name="Settings").click()
    expect(page.get_by_text("1 link works now")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("The link")).to_have_value(link)
    page.go_forward()
    scoped = keyed.visitor(link)
    press(page, "Revoke all links")
    expect(page.get_by_role("status")).to_have_text("The links no longer work.")
    assert (scoped.get("/").status_code, unscoped.get("/").status_code) == (401, 200)


def test_the_switches_show_what_an_import_has_made_of_them(page, keyed, tmp_path):
    other = keyed.product.user(key=ADMIN)
    other.memory("PATCH", "/settings", {"infer": False})
    export = json.dumps(other.memory("GET", "/export")).encode()
    page.goto("/settings")
    expect(page.get_by_role("switch", name="Guesses")).to_be_checked()
    page.set_input_files("[type=file]", exports.write(tmp_path / "export.json", export))
    expect(page.get_by_role("switch", name="Guesses")).not_to_be_checked()


def test_an_unknown_address_gets_a_page_but_not_under_the_api(page):
    assert page.goto("/memories/all").status == 404
    expect(page.get_by_role("alert")).to_have_text("There is no page at this address.")
    assert page.goto("/v1/memory/nothing").json()["error"]["code"] == "not_found"
