"""Memory without the proxy: the routes for a program that calls its model itself."""

import asyncio
from dataclasses import replace

from fastapi import Request
from pydantic import BaseModel, Field

from prompt_layers.caller import Mode
from prompt_layers.chat import ChatRequest, LayerName
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.appending import append_messages
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.prompt.freeze import tagged
from prompt_layers.routing import UnknownModel, allowed_mode, route_for
from proxy import views
from proxy.routes import bodies
from proxy.routes.dependencies import Asker, WithServices, guarded_router
from proxy.services import Services
from proxy.wire.classify import chat_request
from proxy.wire.formats import COMPLETIONS
from proxy.wire.headers import read_controls

router = guarded_router("/v1/memory", "Memory")


class Context(BaseModel):
    text: str = Field(description="All of the layers, to go after the caller's own instructions.")
    layers: list[views.Layer]


class Notice(BaseModel):
    kind: commands.NoticeKind
    text: str = Field(description="What it is about, if that may be said.")
    detail: str


class Appended(BaseModel):
    conversation_id: str
    mode: Mode = Field(description="Nothing is taken unless it is `on`.")
    taken: int = Field(description="The user's and the assistant's messages that were new.")
    repeated: int = Field(description="Those whose ids had been taken before.")
    notices: list[Notice] = Field(description="What came of each command, and of a yes to an offer.")
    text: str = Field(description="The notices in words for the model, to go after the user's message.")


@router.post("/context")
async def get_context(request: Request, services: WithServices, caller: Asker, body: bodies.ContextRequest) -> Context:
    """Memory's layers for these messages. Nothing is stored, and no command is obeyed."""
    context = services.context
    chat = await asyncio.to_thread(_as_chat, services, request, body)
    if chat.mode == "off":
        return Context(text="", layers=[])
    window = await _window(services, body.model)
    recalls = (read_controls(request.headers).recall or context.config.recall) != "off"
    turn = await open_turn(context, caller, replace(chat, mode="read"), window, search=services.recall, recalls=recalls)
    return Context(text=turn.prompt.memory, layers=[_layer(services, *each) for each in turn.prompt.layers])


@router.post("/conversations/{conversation_id:path}/messages")
async def append_to_conversation(
    request: Request, services: WithServices, caller: Asker, conversation_id: str, body: bodies.NewMessages
) -> Appended:
    """Adds messages at the end, and obeys them as in chat. A message with an id is taken once."""
    chat = await asyncio.to_thread(_as_chat, services, request, body)
    chat = replace(chat, conversation_id=conversation_id)
    instructions = len(body.messages) - len(chat.items)
    ids = [message.id for message in body.messages[instructions:]]
    window = await _window(services, body.model)
    receipt = await append_messages(services.recall, caller, chat, ids, window, services.markers.user_starts_role_play)
    return Appended(
        conversation_id=conversation_id,
        mode=chat.mode,
        taken=receipt.taken,
        repeated=receipt.repeated,
        notices=[Notice(kind=each.kind, text=each.text, detail=each.detail) for each in receipt.notices],
        text=tagged("memory_notice", commands.tell(services.context, receipt.notices)) if receipt.notices else "",
    )


def _as_chat(services: Services, request: Request, body: bodies.ContextRequest) -> ChatRequest:
    messages = [dict(message) for message in body.messages]
    call = COMPLETIONS.parse({"model": body.model, "messages": messages}, services.markers)
    chat = chat_request(call, read_controls(request.headers), services.markers)
    if not body.model:
        return chat
    return replace(chat, mode=allowed_mode(services.context.config, body.model, chat.mode))


async def _window(services: Services, model: str | None) -> int | None:
    """The caller's model need not be one that the proxy could reach."""
    config = services.context.config
    if not model:
        return config.context_tokens
    try:
        return await services.upstreams.window_of(route_for(config, model))
    except UnknownModel:
        return config.context_tokens


def _layer(services: Services, name: LayerName, text: str) -> views.Layer:
    return views.Layer(name=name, text=text, tokens=services.context.tokens.count(text))
