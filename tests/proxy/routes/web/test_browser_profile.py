"""The profile in Chromium: facts by subject, their changes, guesses, pasted memories and teams."""

from playwright.sync_api import expect

from tests.support.browser import enter, press
from tests.support.keyed import ADMIN, fact_texts


def add(user, text, **fields):
    return user.memory("POST", "/facts", {"text": text, **fields})


def test_a_users_key_opens_on_the_profile_by_subject(blank, keyed, user, encoder):
    add(user, "I live in Lyon.")
    add(user, "I work as a nurse.")
    add(user, "Keep answers short.", kind="instruction")
    blank.goto("/")
    enter(blank, "Key", keyed.key(user=user.name))
    for subject, text in (("Home", "Lyon"), ("Work and study", "nurse"), ("How to answer", "short")):
        expect(blank.get_by_role("region", name=subject)).to_contain_text(text)


def test_a_fact_is_replaced_retired_and_restored(page, user):
    user.chat("Remember that I live in Lyon.")
    page.goto("/memory")
    page.get_by_label("Source: I live in Lyon").click()
    expect(page.get_by_text("Remember that I live in Lyon.")).to_be_visible()
    enter(page, "A new fact", "I live in Porto.")
    expect(page.get_by_role("alert")).to_contain_text("This contradicts “I live in Lyon.”")
    press(page, "Replace it")
    expect(page.get_by_label("A new fact")).to_be_empty()

    press(page, "No longer true: I live in Porto")
    expect(page.get_by_role("status")).to_have_text("Marked as no longer true")
    assert fact_texts(user) == []
    page.goto("/memory")
    page.get_by_role("heading", name="No longer true").click()
    press(page, "Restore: I live in Porto")
    expect(page.get_by_role("status")).to_have_text("Restored")

    page.get_by_text("1 earlier version").click()
    press(page, "Restore: I live in Lyon")
    expect(page.get_by_role("alert")).to_contain_text("I live in Porto.")
    assert fact_texts(user) == ["I live in Porto."]
    press(page, "Replace it")
    expect(page.get_by_role("status")).to_have_text("Restored")
    assert fact_texts(user) == ["I live in Lyon."]


def test_guesses_are_confirmed_and_rejected_in_bulk(page, user):
    for text in ("I play the oboe.", "I keep bees.", "I collect stamps.", "I own a canoe."):
        add(user, text, source="inferred")
    page.goto("/memory")
    page.get_by_role("link", name="Check the guesses").click()
    page.get_by_label("oboe").check()
    page.get_by_label("bees").check()
    press(page, "Confirm")
    expect(page.get_by_role("status")).to_have_text("Confirmed 2.")
    page.get_by_role("checkbox", name="All").check()
    press(page, "Reject")
    expect(page.get_by_role("heading", name="No guesses to check")).to_be_visible()
    held = {(fact["text"], fact["source"]) for fact in user.memory("GET", "/facts")["data"]}
    assert held == {("I play the oboe.", "user"), ("I keep bees.", "user")}


PASTED = """Here is what I remember:
- I keep bees.
- I play the oboe.
- I own a canoe.
- I live in Porto.
- I have diabetes.
- My password is hunter2!x9
"""


def test_pasted_memories_are_shown_with_reasons_and_only_the_ticked_are_saved(page, user):
    add(user, "I keep bees.")
    add(user, "I live in Lyon.")
    page.goto("/paste")
    page.get_by_label("Memories").fill(PASTED)
    press(page, "Show what will be saved")
    expect(page.get_by_role("region", name="Will be saved").get_by_role("listitem")).to_have_count(2)
    for text in ("This contradicts “I live in Lyon.”", "something sensitive"):
        expect(page.get_by_role("region", name="Saved only if")).to_contain_text(text)
    for text in ("Known already", "passwords and keys are never saved", "Here is what I remember"):
        expect(page.get_by_role("region", name="Will not be saved")).to_contain_text(text)
    assert len(fact_texts(user)) == 2

    page.get_by_role("checkbox", name="canoe").uncheck()
    page.get_by_role("checkbox", name="Porto").check()
    press(page, "Save to the profile")
    expect(page.get_by_role("status")).to_have_text("Saved 2 facts.")
    assert sorted(fact_texts(user)) == ["I keep bees.", "I live in Porto.", "I play the oboe."]


def test_a_member_changes_their_own_facts_of_a_team_and_no_others(page, keyed, user):
    team = f"crew {user.name}"
    colleague = keyed.product.user(key=ADMIN)
    for member in (user, colleague):
        user.memory("PUT", f"/teams/{team}/members/{member.name}")
    add(colleague, "We are based in Lyon.", team=team)
    add(colleague, "We use Postgres.", team=team)

    def shared():
        return [fact["text"] for fact in user.memory("GET", f"/facts?team={team}")["data"]]

    page.goto("/memory")
    page.get_by_role("link", name=team).click()
    expect(page.locator(".fact", has_text="Lyon")).to_contain_text(f"By {colleague.name}")
    expect(page.locator(".fact").get_by_role("button")).to_have_count(0)
    enter(page, "A new fact", "We don't use Postgres.")
    press(page, "Replace it")
    expect(page.get_by_role("alert")).to_contain_text("only its author or the operator can change: “We use Postgres.”")
    enter(page, "A new fact", "We deploy on Tuesdays.")
    page.get_by_role("link", name="Edit: We deploy").click()
    enter(page, "The fact", "We deploy on Fridays.")
    press(page, "No longer true: We deploy on Fridays")
    press(page, "Restore: We deploy on Fridays")
    expect(page.get_by_role("status")).to_have_text("Restored")
    assert "We deploy on Fridays." in shared() and fact_texts(user) == []
    press(page, "Delete: We deploy")
    press(page, "Delete for good")
    expect(page.get_by_role("heading", name=f"Shared with {team}")).to_be_visible()
    assert sorted(shared()) == ["We are based in Lyon.", "We use Postgres."]


def test_an_empty_profile_names_the_scope_and_the_switch_that_are_the_reason(page, user):
    add(user.having(scope="work"), "I keep bees.")
    user.memory("PATCH", "/settings", {"infer": False})
    page.goto("/memory")
    expect(page.get_by_text("“Guesses” are switched off")).to_be_visible()
    page.get_by_role("link", name="work", exact=True).click()
    expect(page.locator(".fact")).to_contain_text("I keep bees.")
