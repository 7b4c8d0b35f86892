"""Builds a turn's layers and its prompt, in a thread when that would hold up the event loop."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.chat import ChatRequest, LayerName, Prompt
from prompt_layers.facts.outdated import Outdated
from prompt_layers.operations.teams.shared_facts import layer_of, shared_facts
from prompt_layers.operations.turn import commands, relevance
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.operations.turn.cut_turns import with_account
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt import assemble, earlier_in_this_conversation, session_metadata, team_memory
from prompt_layers.prompt.freeze import Frozen, freeze, tagged
from prompt_layers.prompt.layer import LayerInput, Material
from prompt_layers.store.teams import stamp_of
from prompt_layers.store.timeouts import chat_timeouts
from prompt_layers.zones import zone_of

_THREAD_FACTS = 100


async def frozen_layers(given: TurnInput, match: ConversationMatch) -> Frozen:
    """The conversation's stored layers, or else new ones."""
    state = match.state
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
    if state.teams and state.account.switches.saved_memory:
        with chat_timeouts():
            shared = await shared_facts(context, given.caller, state.teams)
        layer_input = replace(layer_input, shared=shared, budget=given.budget.at_opening)
    found = await relevance.choose(given, layer_input, match.conversation)
    layer_input = replace(layer_input, relevance=found)
    arguments = (layer_input, request.client, given.budget.at_opening, context.tokens)
    if len(material.facts) + len(layer_input.shared) > _THREAD_FACTS or not context.tokens.loaded:
        frozen = await asyncio.to_thread(freeze, *arguments)
    else:
        frozen = freeze(*arguments)
    frozen = replace(frozen, teams_stamp=stamp_of(state.teams))
    # Layers that went without the search serve this turn only.
    return frozen if found.is_complete else replace(frozen, expires_at=now)


async def build_prompt(
    given: TurnInput,
    match: ConversationMatch,
    request: ChatRequest,
    frozen: Frozen,
    notices: Sequence[commands.Notice],
    recalled: str = "",
) -> tuple[Frozen, Prompt]:
    """The notices and the `recalled` text are attached to the latest message. The layers change if the cut moves."""
    context = given.context
    layers: list[tuple[LayerName, str]] = [
        each for each in frozen.layers if each[0] != earlier_in_this_conversation.NAME
    ]
    if frozen.shared_refs and team_memory.NAME not in dict(layers):
        zone = zone_of(request.client.timezone)
        with chat_timeouts():
            shared = await layer_of(context, given.caller, match.state.teams, frozen.shared_refs, zone)
        if shared:
            layers.insert(0, (team_memory.NAME, shared))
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
    memory_budget = given.budget.memory if match.state.account.switches.chat_history else 0
    arguments = (request, system, layers, frozen.left_out, attached, room, context.tokens, memory_budget)
    if context.tokens.is_quick(to_count):
        prompt = assemble.assemble(*arguments)
    else:
        prompt = await asyncio.to_thread(assemble.assemble, *arguments)
    return await with_account(given, match, frozen, prompt)
