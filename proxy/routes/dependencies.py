"""What the JSON routes share: the key is checked first, the body is bounded, and no answer is cached."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid
from prompt_layers.operations.teams.access import for_team
from proxy import views
from proxy.auth.identity import authenticate, identify, identify_app, identify_chat
from proxy.routes import bodies
from proxy.services import Services
from proxy.wire import codec

_TEAM_PATHS = ("/v1/memory/facts", "/v1/memory/forget", "/v1/memory/export")
_MEANINGS = {
    400: "The request is malformed, or an app's key names no user.",
    401: "The key is missing or not known.",
    403: "The key does not allow this.",
    404: "There is no such record, for this user and scope.",
    409: "`fact_conflict`: it contradicts a fact that it may not replace.",
    413: "The body is past a limit.",
    422: "`fact_refused`: the privacy rules, a limit or a switch keep it out.",
    429: "The user is past `REQUESTS_PER_MINUTE`.",
    503: "Redis cannot be used.",
}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": views.Error, "description": _MEANINGS[status]} for status in statuses}


class _Parsed(Request):
    """A request whose body has been read as JSON, whatever type it was sent as: `curl -d` calls it a form."""

    def __init__(self, request: Request, data: bytes, value: object) -> None:
        headers = [each for each in request.scope["headers"] if each[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._data, self._value = data, value

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> Any:
        return self._value


async def _parsed(data: bytes) -> object:
    if data[:64].lstrip().startswith(b"["):
        return (await codec.parse_object(b'{"list":%b}' % data))["list"]
    return await codec.parse_object(data) if data else None


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await authenticate(request)
            # Ignoring it would read, or erase, the default user in place of the one that was meant.
            for name in request.query_params.keys() & {"user", "app", "scope"}:
                raise Invalid(f"Name the {name} in the header X-Memory-{name.title()}, not in the query.")
            if "team" in request.query_params and not self.path.startswith(_TEAM_PATHS):
                raise Invalid("This route does not take `team`.")
            data = await codec.read_bytes(request.receive)
            body = await _parsed(data)
            if request.method == "POST" and self.body_field is None:
                for name in sorted(codec.as_object(body).keys() - set(bodies.IDENTITY_FIELDS)):
                    raise Invalid(f"body.{name[:200]}: no such field")
            response = await handle(_Parsed(request, data, body))
            response.headers["Cache-Control"] = "no-store"
            response.headers["X-Content-Type-Options"] = "nosniff"
            return response

        return guarded


def guarded_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_GuardedRoute,
        responses=errors(400, 401, 403, 413, 429, 503),
        generate_unique_id_function=lambda route: route.name,
    )


async def written(value: object) -> Response:
    """Without loss, and off the event loop, for an answer that may repeat a client's whole body."""
    return Response(await asyncio.to_thread(codec.dumps, value), media_type="application/json")


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _context(request: Request) -> MemoryContext:
    return (await _services(request)).context


async def _caller(request: Request) -> Caller:
    caller = await identify(request, codec.as_object(await request.json()))
    await (await _services(request)).rate_limit.admit(caller.owner)
    return caller


TeamName = Annotated[str | None, Query(description="Act on this team's facts in place of the user's own.")]


async def _fact_caller(request: Request, team: TeamName = None) -> Caller:
    """For a team, an app's key need not name a user."""
    body = codec.as_object(await request.json())
    in_body = body.get("team")
    if in_body is not None and (not isinstance(in_body, str) or team not in (None, in_body)):
        raise Invalid("`team` must be a string, and the same in the body as in the query.")
    team = team if in_body is None else in_body
    if team is None:
        return await _caller(request)
    named = (await identify_chat(request, body)).caller
    if named:
        await (await _services(request)).rate_limit.admit(named.owner)
    caller = named or await identify_app(request)
    return await for_team(await _context(request), caller, team, writes=request.method != "GET", signed=bool(named))


async def _dry_run(request: Request, dry_run: Annotated[bool, Query(description="Only report.")] = False) -> bool:
    # Whoever puts it in the body of a DELETE means it as well.
    return dry_run or bool(codec.as_object(await request.json()).get("dry_run"))


WithServices = Annotated[Services, Depends(_services)]
WithContext = Annotated[MemoryContext, Depends(_context)]
Asker = Annotated[Caller, Depends(_caller)]
FactAsker = Annotated[Caller, Depends(_fact_caller)]
DryRun = Annotated[bool, Depends(_dry_run)]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS)]
Wanted = Annotated[str, Query(max_length=limits.QUERY_CHARS)]
After = Annotated[str | None, Query(description="The id of the last item of the page before.")]
