"""The prompt inspector: what a typed message would be given, or what a recent request was."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.chat import LeftOut
from prompt_layers.debug_record import DebugRecord
from prompt_layers.errors import Invalid, MemstrataError, StoreUnavailable
from prompt_layers.operations import insights
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.pages import Page
from prompt_layers.operations.turn import inspecting
from prompt_layers.routing import ECHO
from prompt_layers.store.step_downs import recent_step_downs
from proxy.chat.turn import preview
from proxy.routes.web.facts import all_facts
from proxy.routes.web.visit import Visit
from proxy.wire import codec

_OPENING = "Hello"
_LEFT_OUT_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Stratum:
    name: str
    text: str | None
    tokens: int


async def show(visit: Visit) -> Response:
    recent = await inspecting.list_requests(visit.context, visit.caller, limit=limits.DEBUG_RECORDS)
    if request_id := visit.query("request"):
        past = await inspecting.get_request(visit.context, visit.caller, request_id)
        return await _page(visit, recent, past.explanation, past=past)
    try:
        body, explanation = await _preview(visit, _model(visit, recent))
    except StoreUnavailable:
        raise
    except MemstrataError as error:
        return await _page(visit, recent, None, error=error)
    return await _page(visit, recent, explanation, body=body)


def _model(visit: Visit, recent: Page[DebugRecord]) -> str:
    return visit.form.get("model", "").strip() or next((record.model for record in recent.items), ECHO)


async def _preview(visit: Visit, model: str) -> tuple[codec.Json, inspecting.Explanation]:
    if not (text := visit.form.get("message", _OPENING)).strip():
        raise Invalid("Type a message to inspect.")
    messages = []
    if instructions := visit.form.get("instructions", "").strip():
        messages.append({"role": "system", "content": instructions})
    headers = {name: visit.request.headers.get(name, "") for name in ("user-agent", "accept-language")}
    headers["x-memory-timezone"] = str(visit.zone)
    if continued := visit.query("conversation"):
        _, history = await transcripts.get_conversation(visit.context, visit.caller, continued)
        messages += [{"role": message.role, "content": message.text} for message in history]
        headers["x-memory-conversation"] = continued.encode().decode("latin-1")
    messages.append({"role": "user", "content": text})
    return await preview(visit.services, visit.caller, headers, {"model": model, "messages": messages})


async def _page(
    visit: Visit,
    recent: Page[DebugRecord],
    explanation: inspecting.Explanation | None,
    *,
    past: inspecting.PastRequest | None = None,
    body: codec.Json | None = None,
    error: MemstrataError | None = None,
) -> Response:
    context = visit.context
    strata = [Stratum(each.name, each.text, each.tokens) for each in explanation.layers] if explanation else []
    if body and (tools := codec.as_objects(body.get("tools"))):
        functions = (codec.as_object(tool.get("function")) for tool in tools)
        text = "\n".join(f"{each.get('name')}: {each.get('description')}" for each in functions)
        strata.append(
            Stratum("tools", text, await asyncio.to_thread(context.tokens.count, codec.dumps(tools).decode()))
        )
    shown_model = past.record.model if past else _model(visit, recent)
    step_downs = await recent_step_downs(context.store, context.clock())
    return await visit.show(
        "inspector",
        error=error,
        recent=recent.items,
        explanation=explanation,
        strata=strata,
        left_out=await _described(visit, explanation.left_out[:_LEFT_OUT_SHOWN] if explanation else ()),
        past=past,
        step_downs=[each for each in step_downs if each.model == shown_model],
        body=body and json.dumps(body, indent=2, ensure_ascii=False),
        model=_model(visit, recent),
        opening=_OPENING,
        is_new=(await context.store.user(visit.caller.owner).account()).created_at is None,
    )


async def _described(visit: Visit, left_out: Sequence[LeftOut]) -> list[tuple[str, str, str]]:
    """The kind, the text and the reason of each."""
    if not left_out:
        return []
    context, caller, most = visit.context, visit.caller, limits.PAGE_ITEMS
    known = {fact.id: ("Fact", fact.text) for fact in await all_facts(visit)}
    for insight in (await insights.list_insights(context, caller, limit=most)).items:
        known[insight.id] = ("Insight", insight.text)
    for each in (
        await transcripts.list_conversations(context, caller, limit=2 * context.config.recent_items + 1)
    ).items:
        known[each.id] = ("Conversation", transcripts.title_of(each) or each.id)
    return [(*known.get(each.id, ("", each.id.replace("_", " "))), each.reason) for each in left_out]
