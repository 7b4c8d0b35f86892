"""Every link and form names its user, app and scope, and acts on no others."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

import proxy
from proxy.routes.web.pages import router
from tests.support.keyed import ADMIN, address, fact_texts, store

ROUTES = [(method, route.path) for route in router.routes for method in sorted(route.methods - {"HEAD"})]
PRIVATE = [(method, path) for method, path in ROUTES if path not in ("/assets/{name}", "/sign-in")]
ERASE = {"kind": "everything", "confirmed": "yes"}
TEMPLATES = Path(proxy.__file__).parents[1] / "templates/web"


class Targets(HTMLParser):
    """The tag, the address and the sent query of each link and form in a page."""

    def __init__(self, html):
        super().__init__()
        self.found, self._get_form = [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        target = attributes.get("formaction") or attributes.get("href" if tag == "a" else "action", "")
        query = dict(parse_qsl(urlsplit(target).query, keep_blank_values=True))
        if tag == "form":
            self._get_form = None if attributes.get("method") == "post" else {}
            self.found.append((tag, target, query if self._get_form is None else self._get_form))
        elif tag == "input" and self._get_form is not None and "name" in attributes:
            self._get_form[attributes["name"]] = attributes.get("value", "")
        elif target and not target.startswith("#"):
            self.found.append((tag, target, query))


def link_of(user):
    return user.memory("POST", "/links")["url"]


@pytest.mark.parametrize("kind", ["link", "scoped link", "user", "app", "admin"])
def test_every_form_and_link_of_every_page_names_whose_memory_it_is_for(keyed, user, kind):
    fact = user.memory("POST", "/facts", {"text": "I play the oboe.", "source": "inferred"})
    stored = store(user, "Which reed is best?", "A soft one.")
    insight = keyed.add_insight(user, "Plays music.", stored)
    keys = {
        "link": lambda: link_of(user),
        "scoped link": lambda: link_of(user.having(scope="work")),
        "user": lambda: keyed.key(user=user.name),
        "app": lambda: keyed.key(app="default"),
        "admin": lambda: ADMIN,
    }
    visitor, scope = keyed.visitor(keys[kind]()), "work" if kind == "scoped link" else ""
    queries = {
        "/memory": {"edit": fact["id"]},
        "/insight": {"id": insight},
        "/conversation": {"id": stored["id"]},
        "/conversations": {"q": "reed"},
    }
    paths = [path for method, path in PRIVATE if method == "GET" and path != "/export"]
    pages = [visitor.get(address(path, user, scope=scope)) for path in paths]
    pages += [visitor.get(address(path, user, scope=scope, **query)) for path, query in queries.items()]
    for path, form in (("/delete", {"kind": "everything"}), ("/delete", {"kind": "topic", "target": "oboe"})):
        pages.append(visitor.post(address(path, user, scope=scope), data=form))
    pages.append(visitor.post(address("/link", user, scope=scope), follow_redirects=True))
    pages.append(visitor.post(address("/paste", user, scope=scope), data={"text": "I ski."}))

    posted_to = set()
    for page in pages:
        for tag, target, query in Targets(page.text).found:
            assert {"user", "app", "scope"} <= query.keys(), (page.url, target)
            if page.url.path not in ("/admin", "/choose"):
                assert (query["user"], query["app"], query["scope"]) == (user.name, "default", scope), target
            if tag == "form":
                posted_to.add(urlsplit(target).path)
    if kind == "admin":
        assert posted_to >= {path for method, path in PRIVATE if method == "POST"}


@pytest.mark.parametrize("template", sorted(path.name for path in TEMPLATES.glob("*.html")))
def test_no_template_has_a_posted_form_with_a_fixed_address(template):
    """It covers the forms that appear only in a state that the test above does not reach."""
    for form in (TEMPLATES / template).read_text().split("<form")[1:]:
        tag = form.partition(">")[0]
        if 'method="post"' in tag:
            assert 'action="{{ url(' in tag or 'action="/sign-in"' in tag, tag


@pytest.mark.parametrize("kind", ["link", "key"])
@pytest.mark.parametrize("field", ["user", "app", "scope"])
def test_a_request_for_another_user_app_or_scope_is_refused_without_naming_the_one_signed_in(keyed, user, kind, field):
    bound = {"user": user.name, "app": "default", "scope": None} | {field: f"other-{user.name}"[::-1]}
    other = keyed.product.user(bound["user"], key=ADMIN).having(**({} if field == "user" else {field: bound[field]}))
    other.memory("POST", "/facts", {"text": "I sail."})
    visitor = keyed.visitor(link_of(other) if kind == "link" else keyed.key(**bound))
    for method, path in PRIVATE:
        answer = visitor.request(method, address(path, user), data=ERASE)
        assert answer.status_code == 403 and f"This page is for {user.name}" in answer.text, (method, path)
        assert bound[field] not in answer.text and "I sail" not in answer.text
    assert fact_texts(other) == ["I sail."] and visitor.get("/").status_code == 200


def test_an_apps_key_refuses_the_form_of_its_users_namesake_in_another_app(keyed, user):
    user.having(app="shop").memory("POST", "/facts", {"text": "I sail."})
    assert keyed.visitor(keyed.key(app="shop")).post(address("/delete", user), data=ERASE).status_code == 403
    assert fact_texts(user.having(app="shop")) == ["I sail."]


def test_the_form_of_a_links_page_stays_with_its_user_after_the_admin_signs_in(keyed, user):
    visitor = keyed.visitor(link_of(user))
    forms = [target for tag, target, _ in Targets(visitor.get("/memory").text).found if tag == "form"]
    visitor.post("/sign-in", data={"key": ADMIN})
    visitor.post(next(each for each in forms if each.startswith("/memory")), data={"action": "add", "text": "I ski."})
    assert fact_texts(user) == ["I ski."]


@pytest.mark.parametrize("query", ["", "user=&app=default&scope=", "user={}&app=default", "user={}&scope="])
def test_a_form_that_does_not_name_all_three_is_refused_with_any_key_and_in_open_mode(keyed, opened, user, query):
    user.memory("POST", "/facts", {"text": "I ski."})
    visitors = [keyed.visitor(key) for key in (link_of(user), ADMIN, keyed.key(app="default"))]
    for visitor in (*visitors, opened.http):
        for path in (path for method, path in PRIVATE if method == "POST" and path != "/sign-out"):
            own_page = {"Sec-Fetch-Site": "same-origin"}
            answer = visitor.post(f"{path}?{query.format(user.name)}", data=ERASE, headers=own_page)
            assert answer.status_code == 400 and "does not say whose memory" in answer.text, path
    assert fact_texts(user) == ["I ski."]


def test_the_forms_of_open_mode_name_the_default_user_and_work(opened):
    found = Targets(opened.http.get("/").text).found
    assert all(query["user"] == "default" for _, _, query in found)
    action = next(target for tag, target, _ in found if tag == "form" and "?" in target)
    assert opened.http.post(action, data={"text": "Hi"}, headers={"Origin": opened.url}).status_code == 200


def test_a_browser_is_sent_on_to_the_address_that_names_the_user(keyed, user):
    visitor = keyed.visitor(link_of(user))
    answer = visitor.get("/conversations?q=reed&path=x", headers={"Accept": "text/html"}, follow_redirects=True)
    assert answer.status_code == 200
    assert dict(answer.url.params) == {"user": user.name, "app": "default", "scope": "", "q": "reed", "path": "x"}
