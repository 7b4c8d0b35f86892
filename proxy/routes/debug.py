"""What a request would be given, and what recent ones were."""

from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import Body, Request, Response
from pydantic import BaseModel, Field

from prompt_layers.chat import ToolUse
from prompt_layers.debug_record import DebugRecord
from prompt_layers.operations.turn import inspecting
from proxy import views
from proxy.chat.turn import preview
from proxy.routes.dependencies import After, Asker, Limit, WithContext, WithServices, errors, guarded_router, written

router = guarded_router("/debug", "Debug")

_CHAT = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "What should I cook tonight?"}]}


class Record(BaseModel):
    id: str
    created_at: datetime
    conversation_id: str
    model: str
    message: str
    tool_calls: list[ToolUse]
    timings: dict[str, float] = Field(description="Milliseconds, by name.")
    prompt_tokens: int | None = Field(description="As the upstream reported them, like `cached_tokens`.")
    cached_tokens: int | None

    @classmethod
    def recorded(cls, record: DebugRecord) -> "Record":
        return Record(
            id=record.id,
            created_at=views.moment(record.created_at),
            conversation_id=record.conversation_id,
            model=record.model,
            message=record.message,
            tool_calls=list(record.tool_uses),
            timings=dict(record.timings),
            prompt_tokens=record.prompt_tokens,
            cached_tokens=record.cached_tokens,
        )


class ExplainedRecord(views.Explanation, Record):
    prefix_reused: float | None = Field(description="The share that also began the conversation's previous request.")

    @classmethod
    def past(cls, past: inspecting.PastRequest) -> Self:
        return cls.of(past.explanation, prefix_reused=past.prefix_reused, **dict(cls.recorded(past.record)))


@router.post("/prompt", response_model=views.Prompt, responses=errors(404))
async def explain_prompt(
    request: Request, services: WithServices, caller: Asker, body: Annotated[dict[Any, Any], Body(examples=[_CHAT])]
) -> Response:
    """Takes a Chat Completions or Responses request. Nothing is sent or stored."""
    outgoing, explanation = await preview(services, caller, request.headers, body)
    return await written({"request": outgoing, **views.Explanation.of(explanation).model_dump()})


@router.get("/requests")
async def list_requests(
    context: WithContext, caller: Asker, limit: Limit = 100, after: After = None
) -> views.List[Record]:
    """This user's and scope's recent requests in mode `on`, newest first."""
    page = await inspecting.list_requests(context, caller, limit=limit, after=after)
    return views.List[Record].of(page, Record.recorded)


@router.get("/requests/{request_id}", responses=errors(404))
async def get_request(context: WithContext, caller: Asker, request_id: str) -> ExplainedRecord:
    """The id is the response header `X-Memory-Request`."""
    return ExplainedRecord.past(await inspecting.get_request(context, caller, request_id))
