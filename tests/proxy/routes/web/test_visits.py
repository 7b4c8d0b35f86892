"""Sessions, links and forms, as HTTP."""

import json
import re
import time

import httpx
import pytest

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig
from prompt_layers.operations.account import keys, web_sessions
from prompt_layers.records import Owner
from proxy.routes.web.pages import router
from proxy.routes.web.rendering import Renderer
from tests.support import exports
from tests.support.keyed import ADMIN, address, fact_texts, store
from tests.support.product import wait_for


def link_of(user, **body):
    return user.memory("POST", "/links", body)["url"]


def test_the_cookie_is_no_key_and_is_out_of_scripts_reach(keyed):
    visitor = keyed.visitor()
    answer = visitor.post(
        "/sign-in", data={"key": ADMIN}, headers={"Origin": "https://" + visitor.base_url.netloc.decode()}
    )
    cookie = answer.headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "SameSite=lax", "Secure")) and ADMIN not in cookie
    pair = cookie.partition(";")[0]
    assert visitor.get("/", headers={"Cookie": pair}).status_code == 200
    assert visitor.get("/v1/memory/facts", headers={"Cookie": pair}).status_code == 401
    assert visitor.get("/", headers={"Authorization": f"Bearer {pair.partition('=')[2]}"}).status_code == 401


def test_signing_out_ends_the_session_for_a_copy_of_its_cookie_too(keyed):
    visitor, copy = keyed.visitor(ADMIN), keyed.visitor()
    copy.cookies.update(visitor.cookies)
    assert copy.get("/").status_code == 200
    visitor.post("/sign-out")
    assert copy.get("/").status_code == 401


def test_revoking_a_key_ends_its_sessions_and_links(keyed, user):
    key = keyed.key(app="default")
    visitors = [keyed.visitor(key), keyed.visitor(link_of(keyed.product.user(user.name, key=key)))]
    assert [each.get("/").status_code for each in visitors] == [200, 200]
    keyed.in_store(lambda context: keys.revoke_key(context, key))
    wait_for(lambda: all(each.get("/").status_code == 401 for each in visitors))


@pytest.mark.parametrize(("admin_key", "status"), [(ADMIN, 200), ("an-earlier-admin-key", 401)])
def test_a_session_holds_only_under_the_admin_key_that_began_it(keyed, admin_key, status):
    def begin(context):
        earlier = MemoryContext(Config(api_key=admin_key), context.store, context.templates)
        return web_sessions.open_session(earlier, web_sessions.admin_issuer(earlier))

    (name,) = keyed.visitor(ADMIN).cookies
    assert keyed.visitor().get("/", headers={"Cookie": f"{name}={keyed.in_store(begin)}"}).status_code == status


@pytest.mark.parametrize(
    ("onward", "taken"), [("/memory?user=ann", True), ("//other.example", False), ("/\\other.example", False)]
)
def test_signing_in_leads_on_only_to_our_own_pages(keyed, onward, taken):
    answer = keyed.visitor().post("/sign-in", data={"key": ADMIN, "next": onward})
    assert answer.headers["location"] == (onward if taken else "/")


def test_a_link_acts_as_its_user_and_has_no_more_rights(keyed, user):
    record = user.memory("POST", "/facts", {"text": "The plan is Gold.", "source": "system"})
    link = link_of(user)
    visitor = keyed.visitor(link)
    assert "The plan is Gold." in visitor.get("/memory").text
    refused = [
        visitor.get("/memory?user=other"),
        visitor.get("/memory?app=shop"),
        visitor.get("/admin"),
        visitor.post(address("/link", user)),
        visitor.post(address("/delete", user), data={"kind": "fact", "target": record["id"], "confirmed": "yes"}),
    ]
    assert {each.status_code for each in refused} == {403}
    assert keyed.product.user(user.name, key=link.partition("#")[2]).chat("Hi").status_code == 401


def test_a_link_made_in_a_scope_stays_in_it(keyed, user):
    visitor = keyed.visitor(link_of(user.having(scope="work")))
    assert [visitor.get(path).status_code for path in ("/settings", "/export", "/?scope=home")] == [200, 403, 403]


def test_a_link_ends_with_its_time_its_revocation_or_its_user(keyed, user):
    caller = Caller(Owner("default", user.name))
    live = keyed.visitor(link_of(user))
    old, _ = keyed.in_store(
        lambda context: web_sessions.make_link(context, caller, 1, None), lambda: time.time() - 3601
    )
    assert keyed.visitor().post("/sign-in", data={"key": old}).status_code == 401
    assert user.memory("DELETE", "/links") == {"revoked": 1}
    assert live.get("/").status_code == 401

    live, other = keyed.visitor(link_of(user)), keyed.visitor(link_of(user))
    assert "is erased" in live.post(address("/delete", user), data={"kind": "everything", "confirmed": "yes"}).text
    assert other.get("/").status_code == 401


def test_the_command_line_makes_a_link(keyed, user):
    link = keyed.product.run("users", "link", "--user", user.name).stdout.strip()
    assert link.startswith(f"{keyed.product.url}/sign-in#") and user.name in keyed.visitor(link).get("/").text


@pytest.mark.parametrize("headers", [{"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}, {"Origin": ""}])
def test_a_form_from_elsewhere_changes_nothing(keyed, user, headers):
    visitor, form = keyed.visitor(link_of(user)), {"action": "add", "text": "I ski."}
    assert (
        visitor.post(address("/memory", user), data=form, headers=headers).status_code == 403 and fact_texts(user) == []
    )
    assert visitor.post(address("/memory", user), data=form).status_code == 303 and fact_texts(user) == ["I ski."]


def test_an_edit_that_leaves_the_day_alone_keeps_the_hour(keyed, user):
    fact = user.memory("POST", "/facts", {"text": "I ski.", "expires_at": "2999-01-01T09:30:00Z"})
    visitor = keyed.visitor(link_of(user))
    visitor.cookies["memstrata-zone"] = "Asia%2FTokyo"
    form = {"action": "edit", "id": fact["id"], "text": "I row.", "until_was": "2999-01-01"}
    for until, end in (("2999-01-01", "2999-01-01T09:30:00Z"), ("2999-01-02", "2999-01-02T14:59:59Z")):
        visitor.post(address("/memory", user), data=form | {"until": until})
        assert user.memory("GET", f"/facts/{fact['id']}")["expires_at"] == end


def test_odd_addresses_and_forms_get_a_page(keyed, user):
    visitor = keyed.visitor(link_of(user))
    visitor.cookies["memstrata-zone"] = "..%2F%00"
    for path in (
        "/?request=%00",
        "/?conversation=x",
        "/conversations?after=%ff",
        "/insight",
        "/?done=deleted&facts=inf",
    ):
        assert visitor.get(path).status_code in (200, 400, 404), path
    for path, content, status in (
        ("/memory", b"action=add&text=I+ski&until=0000-00-00", 400),
        ("/memory", b"action=edit&id=%ff", 404),
        ("/memory", b"\xff" * 2**21, 413),
        ("/memory", b"&" * 100, 400),
        ("/delete", b"kind=topic&target=+", 400),
        ("/settings", b"name=nothing", 400),
        ("/inspector", b"text=+", 400),
    ):
        answer = visitor.post(address(path, user), content=content)
        assert answer.status_code == status and 'role="alert"' in answer.text, content[:40]


def test_asking_for_insights_says_when_no_worker_is_there_to_make_them(keyed, user):
    store(user, "Hello")
    assert (
        "No worker is running"
        in keyed.visitor(link_of(user)).post(address("/insights", user), follow_redirects=True).text
    )


def test_a_long_conversation_opens_at_the_message_that_was_asked_for(keyed, user):
    stored = store(user, *(f"Line {number}." for number in range(450)))
    wanted = {"id": stored["id"], "message": stored["messages"][250]["id"]}
    page = keyed.visitor(link_of(user)).get("/conversation", params=wanted).text
    assert "Line 250." in page and "Line 199." not in page and "Earlier messages" in page and "Later messages" in page


@pytest.mark.parametrize("cut", [0, 40])
def test_an_upload_reports_progress_and_leaves_no_file(keyed, user, cut):
    content = json.dumps([exports.chatgpt(name, "Hello", "Hi") for name in "ab"]).encode()
    answer = keyed.visitor(link_of(user)).post(
        address("/import", user, name="mine.json"), content=content[: len(content) - cut]
    )
    first, *_, last = map(json.loads, answer.text.splitlines())
    assert first.keys() == {"done", "total"}
    assert "mine.json" in last["error"]["message"] if cut else "2 conversations" in last["lines"][0]
    files = [path for path in (keyed.product.folder / "tmp").rglob("*") if path.is_file()]
    assert not [path for path in files if b"Hello" in path.read_bytes()]


def test_an_operators_template_replaces_ours_and_is_escaped_too(opened):
    assert opened.http.get("/insights?user=<i>").text == "<h1>Themes of &lt;i&gt;</h1>"
    assert "Open mode" in opened.http.get("/memory").text


def test_an_operators_broken_template_is_named_at_the_start(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/base.html").write_text("\n{% if %}")
    with pytest.raises(BadConfig, match=r"base\.html, line 2"):
        Renderer(tmp_path)


def test_an_ended_link_says_so_on_every_action_even_in_open_mode(keyed, opened):
    for product in (keyed.product, opened):
        user = product.user(key=ADMIN)
        with httpx.Client(base_url=product.url, headers={"Origin": product.url}, trust_env=False) as visitor:
            visitor.post("/sign-in", data={"key": link_of(user, hours=1)})
            # The browser must still have the cookie when the link's time is up.
            assert next(iter(visitor.cookies.jar)).expires > time.time() + limits.LINK_HOURS * 3600
            user.memory("DELETE", "/links")
            for route in router.routes:
                if route.path not in ("/assets/{name}", "/sign-in", "/sign-out"):
                    answer = visitor.request(min(route.methods), address(route.path, user))
                    assert answer.status_code == 401 and "This link has ended" in answer.text, route.path


def test_deleting_a_conversation_twice_spares_its_namesake_outside_the_scope(keyed, user):
    store(user, "Hello", id="same")
    store(user.having(scope="work"), "Good morning", id="same")
    visitor = keyed.visitor(link_of(user))
    action = address("/delete", user, scope="work")
    form = {"kind": "conversation", "target": "same"}
    ref = re.search(r'name="ref" value="(\w+)"', visitor.post(action, data=form).text)[1]
    for news in ("Deleted 1 whole conversation (1 message).", "already been deleted"):
        assert news in visitor.post(action, data=form | {"ref": ref, "confirmed": "yes"}, follow_redirects=True).text
    assert user.memory("GET", "/conversations/same")["messages"][0]["content"] == "Hello"


@pytest.mark.parametrize(
    ("path", "form", "yes"),
    [("/memory", {"action": "add"}, {"replace": "yes"}), ("/paste", {}, {"save": "yes", "insist": "0"})],
)
def test_a_contradiction_that_only_the_classifiers_see_is_asked_about_too(keyed, user, encoder, path, form, yes):
    user.memory("POST", "/facts", {"text": "I am vegetarian."})
    visitor = keyed.visitor(link_of(user))
    form = form | {"text": "I eat meat again."}
    assert "contradicts “I am vegetarian.”" in visitor.post(address(path, user), data=form).text
    assert fact_texts(user) == ["I am vegetarian."]
    visitor.post(address(path, user), data=form | yes)
    assert fact_texts(user) == ["I eat meat again."]


def test_a_fact_that_is_sensitive_and_contradicts_another_is_saved_after_both_answers(keyed, user):
    user.memory("POST", "/facts", {"text": "I live in Lyon."})
    visitor = keyed.visitor(link_of(user))
    form = {"action": "add", "text": "I live at 12 Baker Street, London."}
    for _ in range(2):
        question = visitor.post(address("/memory", user), data=form).text
        answers = re.findall(r'name="(consent|replace)" value="yes"', question)
        form = {"action": "add", "text": form["text"]} | dict.fromkeys(answers, "yes")
    visitor.post(address("/memory", user), data=form)
    assert fact_texts(user) == [form["text"]]
