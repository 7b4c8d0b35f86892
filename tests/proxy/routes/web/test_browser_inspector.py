"""The prompt inspector in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import enter
from tests.support.keyed import store
from tests.support.upstream import Say


def test_the_inspector_explains_a_typed_message_and_a_recent_request(page, user, upstream):
    user.memory("POST", "/facts", {"text": "I live in Lyon."})
    user.memory("POST", "/facts", {"text": "I live in Porto.", "replace": True})
    user.chat("Hello")
    upstream.play(Say(calls=[("memory_user_edits", {"command": "view"})]), Say("In Porto."))
    user.chat("Hello", user.memory("GET", "/export")["conversations"][0]["messages"][1]["content"], "Where do I live?")
    long = store(user, *(f"Message {number}. " + "word " * 300 for number in range(20)))

    page.goto(f"/inspector?conversation={long['id']}")
    enter(page, "Message", "Dinner ideas?")
    expect(page.locator("#latest_message")).to_contain_text("Dinner ideas?")
    expect(page.locator("#user_memory")).to_contain_text("Porto")
    expect(page.get_by_role("region", name="Tokens")).to_contain_text("of the 4,000-token window")
    for text in ("I live in Lyon.", "superseded", "The oldest"):
        expect(page.get_by_role("region", name="Cut or left out")).to_contain_text(text)
    assert len(upstream.chats) == 3

    page.get_by_role("link", name="Where do I live?").click()
    expect(page.get_by_role("region", name="Tool rounds")).to_contain_text("memory_user_edits")
    expect(page.get_by_text("Prefix reused").locator("+ dd")).to_contain_text("%")
