"""The admin's page."""

from starlette.responses import Response

from prompt_layers.operations.account import users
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
