"""The prompt inspector in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import enter
from tests.support.keyed import address, fact_texts, store
from tests.support.product import wait_for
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
    for text in ("I live in Lyon.", "replaced by a newer fact", "The oldest"):
        expect(page.get_by_role("region", name="Cut or left out")).to_contain_text(text)
    assert len(upstream.chats) == 3

    page.get_by_role("link", name="Where do I live?").click()
    expect(page.locator("#tool_rounds")).to_contain_text("memory_user_edits")
    expect(page.get_by_text("Prefix reused").locator("+ dd")).to_contain_text("%")


def test_a_recent_request_counts_its_tools_and_marks_what_is_not_kept(page, user):
    user.memory("POST", "/facts", {"text": "I live in Lyon."})
    user = user.having(plan="Platinum", timezone="Asia/Tokyo")
    tools = [{"type": "function", "function": {"name": "weather", "description": "Tells the weather. " * 20}}]
    body = {"model": "test-model", "messages": [{"role": "user", "content": "Hello"}], "tools": tools}
    previewed = user.request("POST", "/debug/prompt", body).json()
    request = user.chat("Hello", tools=tools).headers["x-memory-request"]
    recorded = wait_for(lambda: user.request("GET", f"/debug/requests/{request}").json().get("tool_tokens"))
    assert previewed["tool_tokens"] > 300 and abs(recorded - previewed["tool_tokens"]) < 40

    page.goto(address("/inspector", user, request=request))
    sizes = [int(each) for each in page.locator(".legend span").all_inner_texts()]
    expect(page.locator(".total h2")).to_have_text(f"About {sum(sizes)} tokens")
    assert sum(sizes[-2:]) == recorded
    expect(page.locator("#client_tools")).to_contain_text("Not kept")
    for text in ("Asia/Tokyo", "Device: sent, but not kept", "Plan: sent, but not kept"):
        expect(page.locator("#session_metadata")).to_contain_text(text)
    assert "Platinum" not in page.content() and "Device language" not in page.content()

    page.goto(address("/inspector", user, request="req_gone"))
    expect(page.get_by_role("alert")).to_contain_text("no longer on record")


def test_a_typed_forget_shows_the_prompt_without_the_fact_and_outlasts_reload_and_back(page, user):
    for text in ("I live in Lyon.", "My parrot is called Zanzibar."):
        user.memory("POST", "/facts", {"text": text})
    typed = "Forget that my parrot is called Zanzibar."

    def expect_preview():
        expect(page.get_by_role("status")).to_contain_text("Nothing was changed")
        expect(page.get_by_label("Message", exact=True)).to_have_value(typed)
        expect(page.locator("#user_memory")).not_to_contain_text("Zanzibar")

    page.goto(address("/inspector", user))
    enter(page, "Message", typed)
    expect_preview()
    page.reload()
    expect_preview()
    page.get_by_role("navigation").get_by_role("link", name="Conversations").click()
    page.go_back()
    expect_preview()
    assert "Zanzibar" not in page.url and len(fact_texts(user)) == 2
