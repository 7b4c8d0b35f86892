"""Links for users.

Only a link's hash is stored. So that its page survives a reload without making a second link, the browser that made it
holds it in a cookie for a few minutes.
"""

from urllib.parse import quote, unquote

from starlette.responses import Response

from prompt_layers.errors import Invalid
from prompt_layers.operations.account import web_sessions
from prompt_layers.store.keys import digest
from proxy.auth.sessions import base_url_of
from proxy.routes.web.visit import Visit

_SHOWN_SECONDS = 600


async def change(visit: Visit) -> Response:
    if "revoke" in visit.form:
        await web_sessions.revoke_links(visit.context, visit.caller)
        return visit.go("/settings", done="revoked")
    try:
        hours = float(visit.form.get("hours", "24"))
    except ValueError:
        raise Invalid("The hours must be a number.") from None
    assert visit.admitted
    token, _ = await web_sessions.make_link(visit.context, visit.caller, hours, visit.admitted.issuer)
    made = digest(8, token)
    response = visit.go("/link", made=made)
    # The address that the browser sees, which a later GET does not tell.
    url = web_sessions.link_url(base_url_of(visit.request), token)
    visit.set_cookie(response, f"memstrata-link-{made}", quote(url, safe=""), _SHOWN_SECONDS, path="/link")
    return response


async def show(visit: Visit) -> Response:
    if not (visit.query("made") and visit.caller.trusted):
        return visit.go("/settings", "links")
    url = unquote(visit.request.cookies.get(f"memstrata-link-{visit.query('made')}", ""))
    found = await web_sessions.find_session(visit.context, url.partition("#")[2]) if url else None
    if found and (found.owner, found.scope) == (visit.caller.owner, visit.caller.scope):
        return await visit.show("link", link=url, expires_at=found.expires_at)
    return await visit.show("link", link=None, has_ended=bool(url) and not found)
