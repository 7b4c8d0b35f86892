"""Links for users."""

from starlette.responses import Response

from prompt_layers.errors import Invalid
from prompt_layers.operations.account import web_sessions
from proxy.auth.sessions import base_url_of
from proxy.routes.web.visit import Visit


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
