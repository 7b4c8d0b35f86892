"""The admin's page, and links for users."""

from starlette.responses import Response

from prompt_layers.errors import Invalid
from prompt_layers.operations import passes, users
from proxy.routes.web.visit import Visit
from proxy.sessions import base_url_of
from workers import control

_USERS = 200


async def show(visit: Visit) -> Response:
    page = await users.list_users(visit.core, visit.caller, limit=_USERS, after=visit.query("after"))
    return await visit.show(
        "admin",
        page=page,
        users=sorted(page.items, key=lambda each: (each.account.owner.app, each.account.owner.user.casefold())),
        status=await control.status(visit.core),
        search=visit.services.recall.state(),
        config=visit.core.config,
    )


async def link(visit: Visit) -> Response:
    if "revoke" in visit.form:
        await passes.revoke_links(visit.core, visit.caller)
        return visit.go("/settings", done="revoked")
    try:
        hours = float(visit.form.get("hours", "24"))
    except ValueError:
        raise Invalid("The hours must be a number.") from None
    assert visit.admitted
    token, expires_at = await passes.make_link(visit.core, visit.caller, hours, visit.admitted.issuer)
    return await visit.show("link", link=passes.link_url(base_url_of(visit.request), token), expires_at=expires_at)
