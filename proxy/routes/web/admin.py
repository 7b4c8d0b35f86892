"""The admin's page, and choosing whose memory to show."""

from starlette.responses import Response

from prompt_layers.caller import DEFAULT_APP, DEFAULT_USER, Caller
from prompt_layers.operations.account import users
from proxy.auth.identity import caller_for
from proxy.routes.web.visit import Visit
from workers import control

_USERS = 50


async def show(visit: Visit) -> Response:
    visit.caller.require_admin("see the admin page")
    asked = (visit.query("q") or "").strip()
    return await visit.show(
        "admin",
        asked=asked,
        found=await users.search_users(visit.context, visit.caller, asked, page=_page_number(visit), size=_USERS),
        status=await control.status(visit.context),
        search=visit.services.recall.state(),
        config=visit.context.config,
    )


async def choose(visit: Visit) -> Response:
    """Goes to the user whom the text names beyond doubt, and else lists those whom it may mean."""
    access = visit.access
    typed = visit.query("q") or ""
    app = access.app or visit.query("in_app") or DEFAULT_APP
    scope = access.scope or visit.query("in_scope") or ""
    asker = caller_for(access, access.user or DEFAULT_USER, app, scope)
    assert asker is not None
    only_scope_changes = (typed, app) == (visit.named.get("user"), visit.named.get("app"))
    if only_scope_changes or not _may_list_users(asker):
        if not (access.user or typed):
            return await visit.show("choose")
        return visit.go("/memory", user=access.user or typed, app=app, scope=scope)

    if typed and (meant := await users.user_meant(visit.context, asker, typed)):
        return visit.go("/memory", user=meant.user, app=meant.app, scope=scope)
    asked = typed.strip()
    found = await users.search_users(visit.context, asker, asked, page=_page_number(visit), size=_USERS)
    return await visit.show("choose", asked=asked, found=found, in_app=app, in_scope=scope)


def _may_list_users(caller: Caller) -> bool:
    return caller.trusted and not caller.confined


def _page_number(visit: Visit) -> int:
    given = visit.query("page") or ""
    return int(given) if given.isascii() and given.isdigit() and len(given) < 10 else 1
