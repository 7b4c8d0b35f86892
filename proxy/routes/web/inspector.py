"""The prompt inspector: what a typed message would be given, or what a recent request was."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.chat import LayerName, LeftOut
from prompt_layers.debug_record import DebugRecord
from prompt_layers.errors import Invalid, MemstrataError, StoreUnavailable
from prompt_layers.operations import insights
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.pages import Page
from prompt_layers.operations.turn import inspecting
from prompt_layers.prompt import tool_definitions
from prompt_layers.routing import ECHO
from prompt_layers.store.step_downs import recent_step_downs
from proxy.chat.turn import preview
from proxy.routes.web.empty_views import WhyEmpty, why_empty
from proxy.routes.web.visit import Visit
from proxy.wire import codec

_OPENING = "Hello"
_LEFT_OUT_SHOWN = 100
_CONVERSATIONS_READ = 200
_OVERRIDDEN = "overridden in this scope"
"""The reason goes on with the other fact's id."""


@dataclass(frozen=True, slots=True)
class Stratum:
    name: str
    text: str | None
    tokens: int
    estimated: bool = False


@dataclass(frozen=True, slots=True)
class Omission:
    kind: str
    """"fact", "insight", "conversation", "layer" or "passage"."""
    id: str
    text: str
    reason: str


async def show(visit: Visit) -> Response:
    recent = await inspecting.list_requests(visit.context, visit.caller, limit=limits.DEBUG_RECORDS)
    try:
        if request_id := visit.query("request"):
            past = await inspecting.get_request(visit.context, visit.caller, request_id)
            return await _page(visit, recent, past.explanation, past=past)
        body, explanation = await _preview(visit, _model(visit, recent))
    except StoreUnavailable:
        raise
    except MemstrataError as error:
        return await _page(visit, recent, None, error=error)
    return await _page(visit, recent, explanation, body=body)


def _model(visit: Visit, recent: Page[DebugRecord]) -> str:
    return visit.form.get("model", "").strip() or next((record.model for record in recent.items), ECHO)


async def _preview(visit: Visit, model: str) -> tuple[codec.Json, inspecting.Explanation]:
    if not (text := visit.form.get("text", _OPENING)).strip():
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
    strata = _strata(explanation, past) if explanation else []
    shown_model = past.record.model if past else _model(visit, recent)
    step_downs = await recent_step_downs(context.store, context.clock())
    account = await context.store.user(visit.caller.owner).account()
    return await visit.show(
        "inspector",
        error=error,
        recent=recent.items,
        explanation=explanation,
        strata=strata,
        not_kept=inspecting.NOT_KEPT,
        left_out=await _described(visit, explanation.left_out[:_LEFT_OUT_SHOWN] if explanation else ()),
        past=past,
        step_downs=[each for each in step_downs if each.model == shown_model],
        body=body and json.dumps(body, indent=2, ensure_ascii=False),
        model=_model(visit, recent),
        opening=_OPENING,
        is_new=account.created_at is None,
        keeps_history=account.switches.chat_history,
        missing=await _why_missing(visit, strata) if explanation and not past else [],
    )


async def _why_missing(visit: Visit, strata: Sequence[Stratum]) -> list[WhyEmpty]:
    """For the layers of facts and conversations, if a switch or another scope is why one is absent."""
    names = {each.name for each in strata}
    found = []
    if "user_memory" not in names:
        found.append(await why_empty(visit, "facts"))
    if "recent_conversations" not in names:
        found.append(await why_empty(visit, "conversations"))
    return [each for each in found if each.switches_off or each.other_scopes]


def _strata(explanation: inspecting.Explanation, past: inspecting.PastRequest | None) -> list[Stratum]:
    """The layers, and then what the tools take."""
    tools = explanation.tools
    functions = [tool["function"] for tool in tool_definitions.named(tools.names)]
    described = "\n".join(f"- {each['name']}: {each['description']}" for each in functions)
    record = past.record if past else None
    rounds_are_cut = bool(
        record and record.tool_use_chars > sum(len(use.arguments + use.result) for use in record.tool_uses)
    )
    strata = [Stratum(each.name, each.text, each.tokens, each.estimated) for each in explanation.layers]
    strata += [
        Stratum("tools", described, tools.memory),
        Stratum("client_tools", None, tools.client, estimated=True),
        Stratum("tool_rounds", None, tools.rounds, estimated=rounds_are_cut),
    ]
    return [each for each in strata if each.tokens]


async def _described(visit: Visit, left_out: Sequence[LeftOut]) -> list[Omission]:
    """With texts in the place of ids."""
    if not left_out:
        return []
    context = visit.context
    caller = visit.caller
    facts = [fact for fact in await context.store.user(caller.owner).facts() if fact.scope in caller.scopes]
    known = {fact.id: ("fact", fact.text) for fact in facts}
    known |= dict.fromkeys(get_args(LayerName), ("layer", ""))
    for insight in (await insights.list_insights(context, caller, limit=limits.PAGE_ITEMS)).items:
        known[insight.id] = ("insight", insight.text)
    for conversation in (await transcripts.list_conversations(context, caller, limit=_CONVERSATIONS_READ)).items:
        known[conversation.id] = ("conversation", transcripts.title_of(conversation) or "Untitled")

    found = []
    for each in left_out:
        kind, text = known.get(each.id, ("passage", ""))
        reason = _OVERRIDDEN if each.reason.startswith(_OVERRIDDEN) else each.reason
        found.append(Omission(kind, each.id, text, reason))
    return found
