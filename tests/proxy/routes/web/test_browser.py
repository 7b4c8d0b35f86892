"""The web page in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import exports
from tests.support.browser import enter, press
from tests.support.keyed import ADMIN, fact_texts, store


def test_the_admin_signs_in_and_gives_a_user_a_link(blank, user):
    page = blank
    user.memory("POST", "/facts", {"text": "My cat is Juniper."})
    page.goto("/admin")
    enter(page, "Key", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    enter(page, "Key", ADMIN)
    expect(page.get_by_text("No worker is running")).to_be_visible()
    page.get_by_label("Whose memory").click()
    enter(page, "User", user.name)
    page.get_by_role("link", name="Settings").click()
    press(page, "Make a link")
    link = page.get_by_label("The link").input_value()
    page.get_by_label("Whose memory").click()
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(link)
    expect(page.get_by_role("heading", name="See what is remembered")).to_be_visible()
    page.reload()
    press(page, "Continue")
    expect(page.get_by_role("heading", name="Your profile")).to_be_visible()
    expect(page.locator(".fact")).to_contain_text("Juniper")
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)


def test_a_history_is_imported_searched_exported_and_erased(page, user, tmp_path):
    roses = exports.chatgpt("roses", "Which rose is hardy?", "Try Hansa.")
    page.goto("/settings")
    page.set_input_files("[type=file]", exports.write(tmp_path / "notes.json", b"Dear diary"))
    expect(page.get_by_role("status")).to_contain_text("notes.json")
    page.set_input_files("[type=file]", exports.pack(tmp_path / "export.zip", {"conversations.json": [roses]}))
    expect(page.get_by_role("status")).to_contain_text("1 conversation, 2 messages")
    page.get_by_role("link", name="See the conversations").click()
    enter(page, "Search conversations", "Hansa")
    page.locator("mark").click()
    expect(page.locator("#found")).to_contain_text("Try Hansa.")

    page.goto("/settings")
    page.get_by_role("switch", name="Guesses").press("Space")
    expect(page.get_by_role("switch", name="Guesses")).not_to_be_checked()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    exported = json.loads(download.value.path().read_text())
    assert exported["settings"]["infer"] is False and exported["conversations"][0]["id"] == "roses"
    press(page, "Erase")
    press(page, "Erase for good")
    expect(page.get_by_role("heading", name="Your memory is erased")).to_be_visible()
    assert user.memory("GET", "/conversations")["data"] == []


def test_stored_markup_stays_text_and_fits_a_phone_on_every_page(page, keyed, user):
    markup = "\"'></textarea><i id=ran>{{6*7}}</i>" + "w" * 90
    fact = user.memory("POST", "/facts", {"text": f"My motto is {markup}"})
    stored = store(user, f"motto {markup}", markup, id=f"c{markup}", title=markup)
    insight = keyed.add_insight(user, markup, stored)
    request = user.chat(markup, model=markup).headers["x-memory-request"]
    page.set_viewport_size({"width": 360, "height": 740})

    def check():
        assert "<i id=ran>{{6*7}}" in page.locator("main").text_content(), page.url
        assert page.locator("#ran").count() == 0, page.url
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url

    paths = (
        "/inspector",
        f"/inspector?request={request}",
        f"/memory?edit={fact['id']}",
        "/insights",
        f"/insight?id={insight}",
    )
    for path in (*paths, "/conversations", "/conversations?q=motto"):
        assert "default-src 'none'" in page.goto(path).headers["content-security-policy"]
        check()
    for step, arrived in (("main li a", ".transcript"), ("button.risky", "button.danger")):
        page.locator(step).first.click()
        page.wait_for_selector(arrived)
        check()


@pytest.fixture
def two_tabs(browser, keyed):
    with browser.new_context(base_url=keyed.product.url) as context:
        yield context.new_page(), context.new_page()


def open_link(page, user):
    page.goto(user.memory("POST", "/links")["url"])
    press(page, "Continue")
    expect(page.get_by_label(f"Whose memory: {user.name}")).to_be_visible()


def test_a_tab_never_acts_on_the_user_whose_link_was_opened_in_another(two_tabs, keyed, tmp_path):
    first, second = two_tabs
    mum, dad = keyed.product.user(key=ADMIN), keyed.product.user(key=ADMIN)
    mum.memory("POST", "/facts", {"text": "I keep bees."})
    dad.memory("POST", "/facts", {"text": "I sail."})
    # Large enough that the refusal comes while the browser is still sending.
    history = json.dumps([exports.chatgpt("roses", "Which rose is hardy?", "Try Hansa.")]).encode() + b" " * 2**24

    def go_stale(*steps):
        open_link(first, mum)
        for role, name in steps:
            first.get_by_role(role, name=name).click()
            first.wait_for_load_state()
        open_link(second, dad)

    def expect_refusal(role="alert"):
        expect(first.get_by_role(role)).to_contain_text(f"This page is for {mum.name}, but this browser is now signed")
        assert dad.name not in first.content() and "I sail" not in first.content()

    go_stale()
    first.reload()
    expect_refusal()

    go_stale(("link", "Settings"))
    first.set_input_files("[type=file]", exports.write(tmp_path / "conversations.json", history))
    expect_refusal("status")
    first.get_by_role("link", name="Export").click()
    expect_refusal()

    go_stale(("link", "Settings"), ("button", "Erase"))
    expect(first.get_by_role("heading", name=f"Erase everything about {mum.name}?")).to_be_visible()
    press(first, "Erase for good")
    expect_refusal()
    assert (fact_texts(mum), fact_texts(dad)) == (["I keep bees."], ["I sail."])
    assert mum.memory("GET", "/conversations")["data"] == dad.memory("GET", "/conversations")["data"] == []
    second.get_by_role("navigation").get_by_role("link", name="Profile").click()
    expect(second.get_by_text("I sail.")).to_be_visible()

    first.get_by_role("link", name="Sign in again").click()
    enter(first, "Key", mum.memory("POST", "/links")["url"])
    expect(first.locator(".fact")).to_contain_text("I keep bees.")


def test_a_page_on_another_port_cannot_use_the_visitors_session(page, keyed, user, upstream):
    user.memory("POST", "/facts", {"text": "I ski."})
    upstream.pages["/elsewhere"] = {}
    page.goto(f"{upstream.origin}/elsewhere")
    submit = """action => {
        const form = Object.assign(document.createElement("form"), {action, method: "post"});
        form.innerHTML = "<input name=kind value=everything><input name=confirmed value=yes>";
        document.body.appendChild(form).submit();
    }"""
    page.evaluate(submit, f"{keyed.product.url}/delete")
    expect(page.get_by_role("alert")).to_contain_text("did not come from")
    assert fact_texts(user) == ["I ski."]
