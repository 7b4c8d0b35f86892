"""The admin's page, and links for users."""

from starlette.responses import Response

from prompt_layers.errors import Invalid
from prompt_layers.operations.account import users, web_sessions
from proxy.auth.sessions import base_url_of
from proxy.routes.web.visit import Visit
from workers import control

_USERS = 200


async def show(visit: Visit) -> Response:
    page = await users.list_users(visit.context, visit.caller, limit=_USERS, after=visit.query("after"))
    return await visit.show(
        "admin",
        page=page,
        users=sorted(page.items, key=lambda each: (each.account.owner.app, each.account.owner.user.casefold())),
        status=await control.status(visit.context),
        search=visit.services.recall.state(),
        config=visit.context.config,
    )


async def link(visit: Visit) -> Response:
    if "revoke" in visit.form:
        await web_sessions.revoke_links(visit.context, visit.caller)
        return visit.go("/settings", done="revoked")
    try:
        hours = float(visit.form.get("hours", "24"))
    except ValueError:
        raise Invalid("The hours must be a number.") from None
    assert visit.admitted
    token, expires_at = await web_sessions.make_link(visit.context, visit.caller, hours, visit.admitted.issuer)
    return await visit.show(
        "link", link=web_sessions.link_url(base_url_of(visit.request), token), expires_at=expires_at
    )
