"""Builds a turn's layers and its prompt, in a thread when that would hold up the event loop."""

import asyncio
from collections.abc import Sequence

from prompt_layers.chat import ChatRequest, LayerName, Prompt
from prompt_layers.facts.outdated import Outdated
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt import assemble, session_metadata
from prompt_layers.prompt.freeze import Frozen, freeze, tagged
from prompt_layers.prompt.layer import LayerInput, Material
from prompt_layers.store.turn_state import TurnState
from prompt_layers.zones import zone_of

_THREAD_FACTS = 100


async def frozen_layers(given: TurnInput, state: TurnState) -> Frozen:
    """The conversation's stored layers, or else new ones."""
    material = state.layers
    if not isinstance(material, Material):
        return material
    context = given.context
    request = given.request
    scopes = given.caller.scopes
    now = context.clock()
    first_words = next((item.words for item in request.items if assemble.starts_turn(item)), "")
    outdated = Outdated((fact for fact in material.facts if fact.scope in scopes), now)
    zone = zone_of(request.client.timezone)
    layer_input = LayerInput(state.account, material, scopes, first_words or "", now, outdated, context.templates, zone)
    arguments = (layer_input, request.client, given.budget.memory, context.tokens)
    if len(material.facts) > _THREAD_FACTS or not context.tokens.loaded:
        return await asyncio.to_thread(freeze, *arguments)
    return freeze(*arguments)


async def build_prompt(
    given: TurnInput, request: ChatRequest, frozen: Frozen, notices: Sequence[commands.Notice], recalled: str = ""
) -> Prompt:
    """The notices and the `recalled` text are attached to the latest message."""
    context = given.context
    layers: list[tuple[LayerName, str]] = list(frozen.layers)
    if frozen.figures and (metadata := session_metadata.render(context.templates, frozen.figures, request.client)):
        layers.insert(0, ("session_metadata", tagged("session_metadata", metadata)))
    notice = tagged("memory_notice", commands.tell(context, notices)) if notices else ""
    attached = "\n\n".join(filter(None, (notice, recalled)))
    system = context.config.system_prompt
    room = assemble.room_in_doubt(request, given.budget, (system, attached, *dict(layers).values()))
    to_count = []
    if room is not None:
        to_count = [request.instructions, request.tools_text]
        to_count += [item.text for item in request.items]
    arguments = (request, system, layers, frozen.left_out, attached, room, context.tokens)
    if context.tokens.is_quick(to_count):
        return assemble.assemble(*arguments)
    return await asyncio.to_thread(assemble.assemble, *arguments)
