"""Signing in with a key or a link, and out again."""

import re

from starlette.responses import RedirectResponse, Response

from prompt_layers.operations.account import web_sessions
from proxy.auth import sessions
from proxy.routes.web import whose
from proxy.routes.web.visit import LinkEnded, Visit

_OWN_PAGE = re.compile(r"/[a-z]*(?:\?[!-~]{0,4000})?")
_COOKIE_SECONDS = 90 * 86_400
"""Longer than any session or link, so that the page can tell the visitor that theirs has ended."""


async def show(visit: Visit) -> Response:
    return await visit.show("sign_in", ended=False, onward="/", has_cookie=visit.cookie_name in visit.request.cookies)


async def sign_in(visit: Visit) -> Response:
    context, given = visit.context, visit.form.get("key", "").strip()
    if link := web_sessions.LINK.search(given):
        token = link.group()
        if not await sessions.admit(context, visit.services.gate, token):
            raise LinkEnded
    else:
        await visit.services.gate.check(given)
        token = await web_sessions.open_session(context, await sessions.issuer_of(context, given))
    onward = visit.form.get("next", "")
    response = RedirectResponse(onward if _OWN_PAGE.fullmatch(onward) else "/", 303)
    visit.set_cookie(response, visit.cookie_name, token, _COOKIE_SECONDS)
    return response


async def sign_out(visit: Visit) -> Response:
    if token := visit.request.cookies.get(visit.cookie_name):
        if admitted := await sessions.admit(visit.context, visit.services.gate, token):
            whose.require_match(visit.named, admitted.access)
        await web_sessions.close_session(visit.context, token)
    response = RedirectResponse("/" if await visit.services.gate.is_open() else "/sign-in", 303)
    response.delete_cookie(visit.cookie_name)
    return response
