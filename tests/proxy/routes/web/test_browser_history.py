"""Transcripts, their search and the admin's pages in Chromium."""

import uuid

from playwright.sync_api import expect

from prompt_layers.records import Owner
from tests.support.browser import enter
from tests.support.keyed import ADMIN, address, store
from tests.support.product import wait_for
from tests.support.upstream import Say

FILLER = "Bread needs flour, water and patience.\n\n" * 400


def test_a_transcript_shows_markdown_and_code_and_loads_nothing(page, keyed, user, upstream):
    reply = (
        f"**Hansa** is hardy. ![a rose]({upstream.origin}/rose.png) <img src={upstream.origin}/raw.png>\n\n"
        f"[Shop]({upstream.origin}/shop) [Trap](javascript:void(0)) [Ours](/export)\n\n"
        f"```python\ndef prune(): return '{'x' * 200}'\n```\n\n| Rose | Price |\n|---|--:|\n| Hansa | 12 |"
    )
    stored = store(user, "Which rose?", reply)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(address("/conversation", user, id=stored["id"]))
    said = page.locator(".assistant .said")
    expect(said.locator("strong")).to_have_text("Hansa")
    expect(said.locator("pre .keyword").first).to_have_text("def")
    expect(said.get_by_role("cell", name="12")).to_have_css("text-align", "right")
    expect(said.get_by_role("link")).to_have_text(["Image: a rose", "Shop"])
    expect(said).to_contain_text("<img src=")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert upstream.received == []
    page.get_by_role("link", name="Show plain text").click()
    expect(said).to_contain_text("**Hansa** is hardy.")


def test_a_hit_shows_and_lands_on_a_match_deep_in_a_reply_and_back_returns(page, user):
    stored = store(
        user, "Tell me all.", f"A rose is a plant.\n\n{FILLER}The **Hansa** rose survives frost.\n\n{FILLER}"
    )
    page.goto(address("/conversations", user))
    enter(page, "Search conversations", "Hansa rose")
    hit = page.get_by_role("link").filter(has_text="The Hansa rose survives frost.")
    expect(hit.locator("mark")).to_have_text(["Hansa", "rose"])
    hit.click()
    expect(page.locator("strong mark")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_label("Search conversations")).to_have_value("Hansa rose")

    user.memory("DELETE", f"/conversations/{stored['id']}")
    page.go_forward()
    expect(page.get_by_role("heading", name="This conversation is not here")).to_be_visible()
    assert page.goto(address("/conversations", user, after=stored["id"])).ok


def test_a_reply_links_to_the_facts_and_passages_that_it_was_given(page, user, upstream):
    user.memory("POST", "/facts", {"text": "I keep bees."})
    doomed = user.memory("POST", "/facts", {"text": "My parrot is called Zanzibar."})
    store(user, "Tell me all.", f"{FILLER}The Hansa rose survives frost.")
    upstream.play(Say(calls=[("conversation_search", {"query": "Hansa"})]), Say("It was Hansa."))
    conversation = user.chat("Hello").headers["x-memory-conversation"]
    wait_for(lambda: user.request("GET", "/debug/requests").json()["data"])

    def follow(name):
        page.goto(address("/conversation", user, id=conversation))
        page.get_by_text("Was given 2 facts and 2 passages").click()
        page.get_by_role("link", name=name).click()

    follow("The Hansa rose survives frost.")
    expect(page.locator("#match + *, p:has(> #match)").first).to_be_in_viewport()
    assert page.evaluate("scrollY") > 5_000
    follow("I keep bees.")
    expect(page.locator(":target")).to_contain_text("I keep bees.")

    user.memory("DELETE", f"/facts/{doomed['id']}")
    page.goto(address("/conversation", user, id=conversation))
    expect(page.get_by_text("It was Hansa.")).to_be_visible()
    assert "Zanzibar" not in page.content()


def test_an_empty_view_names_the_scope_or_the_switch_that_is_the_reason(page, user):
    stored = store(user.having(scope="work"), "Which rose is hardy?", "Hansa.")
    for path, query in (("/conversations", {}), ("/conversations", {"q": "rose"}), ("/inspector", {})):
        page.goto(address(path, user, **query))
        expect(page.locator("main")).to_contain_text("There are conversations in another scope: work")
    page.goto(address("/conversation", user, id=stored["id"]))
    page.get_by_role("link", name="work", exact=True).click()
    expect(page.locator(".transcript")).to_contain_text("Hansa.")

    user.memory("PATCH", "/settings", {"chat_history": False})
    for path, query in (("/conversations", {}), ("/conversations", {"q": "rose"}), ("/insights", {})):
        page.goto(address(path, user, scope="work", **query))
        expect(page.locator("main")).to_contain_text("“Chat history” is switched off")


def introduce(keyed, app, people):
    """Each is an id, a name and an e-mail address."""

    async def put(context):
        for user, name, email in people:
            stored = context.store.user(Owner(app, user))
            change = stored.change(await stored.account())
            change.register()
            change.introduce(name, email)
            await change.commit()

    keyed.in_store(put)


def sign_in(page, keyed, key):
    cookies = keyed.visitor(key).cookies
    page.context.add_cookies([{"name": name, "value": cookies[name], "url": keyed.product.url} for name in cookies])


def test_the_admin_searches_all_users_in_the_order_of_their_names(blank, keyed):
    page = blank
    tag = uuid.uuid4().hex[:8]
    introduce(
        keyed, "default", [(f"{tag}-{n * 37 % 260}", f"Person {n:03}", f"p{n}@{tag}.example") for n in range(260)]
    )
    sign_in(page, keyed, ADMIN)
    page.goto("/admin")
    enter(page, "Search users", tag.upper())
    expect(page.get_by_role("heading", name="260 users match")).to_be_visible()
    names = page.locator("tbody a")
    expect(names).to_have_text([f"Person {n:03}" for n in range(50)])
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_text([f"Person {n:03}" for n in range(50, 100)])
    enter(page, "Search users", f"p259@{tag}")
    expect(names).to_have_text(["Person 259"])


def test_the_chooser_knows_a_name_and_asks_before_it_opens_an_unknown_id(blank, keyed):
    page = blank
    app = uuid.uuid4().hex[:8]
    introduce(keyed, app, [("u1", "Ann Berg", "ann@a.example"), ("u2", "Li Wei", None), ("u3", "Li Wei", None)])
    introduce(keyed, f"other-{app}", [("u4", "Ann Berg", None)])
    sign_in(page, keyed, keyed.key(app=app))
    page.goto("/")
    page.locator("main").get_by_label("User").fill("ann berg")
    page.keyboard.press("Enter")
    page.get_by_label("Whose memory").filter(has_text="u1").click()
    enter(page, "User", "Li Wei")
    expect(page.locator("tbody .hint:visible")).to_have_text(["u2", "u3"])
    enter(page, "Search users", "Nobody")
    expect(page.get_by_role("heading", name="0 users match")).to_be_visible()
    page.get_by_role("link", name="start an empty memory").click()
    page.get_by_label("Whose memory: Nobody").click()
    enter(page, "Scope", "work")
    expect(page.get_by_label("Whose memory: Nobody")).to_contain_text("work")


def test_the_chooser_does_not_leave_the_app_that_was_named(keyed, user):
    user.memory("POST", "/facts", {"text": "I keep bees."})
    answer = keyed.visitor(ADMIN).get("/choose", params={"q": user.name, "in_app": "shop"})
    assert answer.status_code == 200 and "1 user matches" in answer.text


def test_a_users_key_finds_no_other_user_through_the_chooser(keyed, user):
    introduce(keyed, "default", [(f"secret-{user.name}", "Ann Berg", None)])
    for key in (keyed.key(user=user.name), keyed.key(app="default", scope="work")):
        answer = keyed.visitor(key).get("/choose?q=Ann+Berg", follow_redirects=True)
        assert answer.is_success and f"secret-{user.name}" not in answer.text + str(answer.url)
