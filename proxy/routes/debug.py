"""What a request would be given, and what recent ones were."""

from typing import Annotated, Any

from fastapi import Body, Request, Response

from prompt_layers.operations import debug
from proxy import views
from proxy.routes.guarded import After, Asker, Limit, WithCore, WithServices, errors, guarded_router, written
from proxy.turn import preview

router = guarded_router("/debug", "Debug")

_CHAT = {"model": "gpt-4o", "messages": [{"role": "user", "content": "What should I cook tonight?"}]}


@router.post("/prompt", response_model=views.Prompt, responses=errors(404))
async def explain_prompt(
    request: Request, services: WithServices, caller: Asker, body: Annotated[dict[Any, Any], Body(examples=[_CHAT])]
) -> Response:
    """Takes a Chat Completions or Responses request. Nothing is sent or stored."""
    outgoing, explanation = await preview(services, caller, request.headers, body)
    return await written({"request": outgoing, **views.Explanation.of(explanation).model_dump()})


@router.get("/requests")
async def list_requests(
    core: WithCore, caller: Asker, limit: Limit = 100, after: After = None
) -> views.List[views.Request]:
    """This user's and scope's recent requests in mode `on`, newest first."""
    page = await debug.list_requests(core, caller, limit=limit, after=after)
    return views.List[views.Request].of(page, views.Request.recorded)


@router.get("/requests/{request_id}", responses=errors(404))
async def get_request(core: WithCore, caller: Asker, request_id: str) -> views.ExplainedRequest:
    """The id is the response header `X-Memory-Request`."""
    return views.ExplainedRequest.past(await debug.get_request(core, caller, request_id))
