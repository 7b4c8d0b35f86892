"""Deletions and their previews, in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import enter, press
from tests.support.keyed import address, fact_texts, store


def texts_of(user, conversation):
    return [message["content"] for message in user.memory("GET", f"/conversations/{conversation['id']}")["messages"]]


def test_a_facts_preview_marks_what_goes_above_the_button_and_a_double_click_is_no_error(page, keyed, user):
    fact = user.memory("POST", "/facts", {"text": "My parrot is called Zanzibar."})
    store(user, "Zanzibar bit me again.", "Ouch.")
    store(user, "Good morning. I have a parrot named Zanzibar. Which seeds are best?", "Millet.", title="Bird food")
    page.goto("/memory")
    press(page, "Delete: My parrot is called")
    marked = page.get_by_role("region", name="Bird food").locator("del")
    expect(marked).to_have_text(["I have a parrot named Zanzibar."])
    expect(page.get_by_text("1 message that only mentions it stays")).to_be_visible()
    expect(page.get_by_text("list of recent requests is cleared")).to_be_visible()
    button = page.get_by_role("button", name="Delete for good")
    assert button.bounding_box()["y"] > marked.bounding_box()["y"]
    assert fact_texts(user) == ["My parrot is called Zanzibar."]

    button.dblclick()
    expect(page.get_by_role("status")).to_have_text("Deleted 1 fact and words from 1 message.")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("That has already been deleted.")
    again = {"kind": "fact", "target": fact["id"], "confirmed": "yes"}
    answer = page.request.post(address("/delete", user), form=again, headers={"Origin": keyed.product.url})
    assert answer.ok and "already been deleted" in answer.text()


def test_what_is_unticked_in_a_topics_preview_stays_also_after_back_and_reload(page, user):
    for text in ("My parrot is called Zanzibar.", "I plan a trip to Zanzibar."):
        user.memory("POST", "/facts", {"text": text})
    mixed = store(user, "Zanzibar bit me. It rains. Is Zanzibar warm in May?", "Yes.", title="Two things")
    island = store(user, "Which ferry goes to Zanzibar?", "The fast one.", title="Ferries to Zanzibar")
    page.goto("/memory")
    enter(page, "A topic to forget", "Zanzibar")
    headline = page.locator("[data-removed]")
    expect(headline).to_have_text("2 facts, 1 whole conversation (2 messages) and words from 1 other message")
    for name in ("I plan a trip", "warm in May", "Ferries to Zanzibar"):
        page.get_by_role("checkbox", name=name).uncheck()
    expect(page.get_by_role("checkbox", name="The fast one")).not_to_be_checked()
    expect(headline).to_have_text("1 fact and the ticked words in 1 conversation")

    page.get_by_role("link", name="Open: Two things").click()
    page.wait_for_url("**/conversation?*")
    for leave in (page.go_back, page.reload):
        leave(wait_until="commit")
        expect(page.get_by_text("2 of 6")).to_be_visible()
    assert "Zanzibar" not in page.url
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("Deleted 1 fact and words from 1 message.")
    assert fact_texts(user) == ["I plan a trip to Zanzibar."]
    assert texts_of(user, mixed) == ["[removed] It rains. Is Zanzibar warm in May?", "Yes."]
    assert texts_of(user, island) == ["Which ferry goes to Zanzibar?", "The fast one."]
