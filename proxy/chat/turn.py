"""The way of a turn, whichever API it came through."""

from collections.abc import Mapping
from dataclasses import replace

from starlette.types import Receive, Send

from prompt_layers.caller import Caller
from prompt_layers.chat import Prompt
from prompt_layers.operations.turn.inspecting import Explanation, explain
from proxy.chat.incoming import Incoming, incoming_for_preview
from proxy.chat.rounds import Rounds
from proxy.chat.turn_memory import TurnMemory
from proxy.services import Services
from proxy.upstream.router import named_for
from proxy.wire.client_connection import ClientConnection
from proxy.wire.codec import Json


async def run_turn(incoming: Incoming, services: Services, receive: Receive, send: Send) -> None:
    memory = TurnMemory(services, incoming)
    await memory.open()

    client = ClientConnection(receive, send, memory.headers())
    rounds = Rounds(services, incoming, memory, client)
    try:
        async with client.until_disconnect():  # a client that leaves ends the upstream's work too
            await rounds.run()

        if rounds.answered or client.left:
            await memory.record(rounds.relay, rounds.timings())
        if not client.left:
            await client.finish(*rounds.last_bytes())
    finally:
        memory.count()


async def preview(
    services: Services, caller: Caller, headers: Mapping[str, str], body: Json
) -> tuple[Json, Explanation]:
    """The body that would go upstream, and why. Nothing is sent or stored."""
    incoming = await incoming_for_preview(services, caller, headers, body)
    memory = TurnMemory(services, incoming)
    turn = await memory.open_for_preview()
    prompt = Prompt(system=memory.prompt.system) if incoming.request.mode == "off" else memory.prompt
    outgoing = incoming.call.outgoing(prompt, memory.tools.definitions)
    explanation = await explain(replace(turn, prompt=prompt), memory.tools.names, incoming.request.tools_text)
    return named_for(incoming.route, outgoing), explanation
