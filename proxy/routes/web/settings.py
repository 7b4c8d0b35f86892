"""The Settings page: the switches, and the way in and out for a user's data."""

from starlette.responses import Response

from prompt_layers.operations.account import settings, users, web_sessions
from proxy.routes.memory import streamed_export
from proxy.routes.web.visit import Visit


async def show(visit: Visit) -> Response:
    context, caller = visit.context, visit.caller
    links = len(await web_sessions.own_links(context, caller))
    if caller.confined:
        return await visit.show("settings", switches=None, scopes=[], links=links)
    return await visit.show(
        "settings",
        switches=await settings.get_settings(context, caller),
        scopes=await users.list_scopes(context, caller),
        links=links,
    )


async def switch(visit: Visit) -> Response:
    name = visit.form.get("name", "")
    await settings.change_settings(visit.context, visit.caller, {name: visit.form.get("value") == "on"})
    return visit.go("/settings", switched=name)


async def export(visit: Visit) -> Response:
    return await streamed_export(visit.context, visit.caller)
