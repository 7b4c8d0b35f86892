"""Explains prompts layer by layer: a preview's, and those of recent requests."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest, Client, Item, LayerName, LeftOut, Prompt
from prompt_layers.context import MemoryContext
from prompt_layers.debug_record import DebugRecord
from prompt_layers.errors import NotFound
from prompt_layers.operations.pages import Page, page_of
from prompt_layers.operations.teams.shared_facts import layer_of
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.prompt import session_metadata
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.prompt.freeze import tagged
from prompt_layers.store.turn_state import read_debug_records, read_layers

_CHARS_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Shown:
    name: LayerName
    text: str | None
    """None where the text is not kept; `tokens` is then estimated from its length."""
    tokens: int


@dataclass(frozen=True, slots=True)
class Explanation:
    layers: Sequence[Shown]
    dropped_messages: int
    left_out: Sequence[LeftOut]
    window: int | None


@dataclass(frozen=True, slots=True)
class PastRequest:
    record: DebugRecord
    explanation: Explanation
    prefix_reused: float | None
    """The share of its text that began the conversation's previous request too, if that is still on record."""


async def explain(turn: OpenTurn) -> Explanation:
    return await explain_prompt(turn.given.context, turn.request, turn.prompt, turn.window)


async def explain_prompt(
    context: MemoryContext, request: ChatRequest, prompt: Prompt, window: int | None
) -> Explanation:
    latest = latest_start(request.items)
    texts: list[tuple[LayerName, str]] = [
        ("system", prompt.system),
        ("developer", request.instructions),
        *prompt.layers,
        ("current_session", _transcript(request.items[prompt.dropped : latest])),
        ("latest_message", "\n\n".join(filter(None, (_transcript(request.items[latest:]), prompt.attachment)))),
    ]
    layers = await asyncio.to_thread(
        lambda: [Shown(name, text, context.tokens.count(text)) for name, text in texts if text]
    )
    return Explanation(layers, prompt.dropped, prompt.left_out, window)


def _transcript(items: Sequence[Item]) -> str:
    return items[0].text if len(items) == 1 else "\n".join(f"{item.role}: {item.text}" for item in items)


async def list_requests(
    context: MemoryContext, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[DebugRecord]:
    """Newest first."""
    return page_of(await _debug_records(context, caller), limit, after)


async def get_request(context: MemoryContext, caller: Caller, request_id: str) -> PastRequest:
    records = await _debug_records(context, caller)
    at = next((at for at, record in enumerate(records) if record.id == request_id), None)
    if at is None:
        raise NotFound("There is no such request on record.")
    record = records[at]
    frozen = await read_layers(context.store.user(caller.owner), record.layers_name)
    texts: dict[LayerName, str] = dict(frozen.layers) if frozen else {}
    if frozen and frozen.figures:
        metadata = session_metadata.render(context.templates, frozen.figures, Client())
        texts["session_metadata"] = tagged("session_metadata", metadata)
    if frozen and frozen.shared_refs:
        # Only what the user's teams of today still hold.
        teams = await context.store.teams(caller.owner.app).seen_by(caller.owner.user)
        texts["team_memory"] = await layer_of(context, caller, teams, frozen.shared_refs, UTC)
    await asyncio.to_thread(context.tokens.load)

    def shown(name: LayerName, text: str) -> Shown:
        return Shown(name, text, context.tokens.count(text))

    latest = shown("latest_message", "\n\n".join(filter(None, (record.message, record.attachment))))
    unkept = max(record.latest_chars - len(record.message), 0) // _CHARS_A_TOKEN
    layers = [
        shown("system", context.config.system_prompt),
        Shown("developer", None, math.ceil(record.instruction_chars / _CHARS_A_TOKEN)),
        *(shown(name, texts.get(name, "")) for name in record.layers_sent),
        Shown("current_session", None, math.ceil(record.session_chars / _CHARS_A_TOKEN)),
        Shown(latest.name, latest.text, latest.tokens + unkept),
    ]
    left_out = frozen.left_out if frozen else ()
    explanation = Explanation([each for each in layers if each.tokens], record.dropped, left_out, record.window)
    previous = next((each for each in records[at + 1 :] if each.conversation_id == record.conversation_id), None)
    head = len(context.config.system_prompt) + record.instruction_chars + sum(map(len, texts.values()))
    return PastRequest(record, explanation, _reused(record, previous, head) if previous else None)


def _reused(record: DebugRecord, previous: DebugRecord, head: int) -> float:
    if record.head != previous.head:
        return 0
    own = record.session_chars + record.latest_chars
    shared = min(previous.session_chars + previous.latest_chars, own) if record.dropped == previous.dropped else 0
    return round((head + shared) / max(head + own + len(record.attachment), 1), 3)


async def _debug_records(context: MemoryContext, caller: Caller) -> list[DebugRecord]:
    records = await read_debug_records(context.store.user(caller.owner))
    return [record for record in records if record.scope == caller.scope]
