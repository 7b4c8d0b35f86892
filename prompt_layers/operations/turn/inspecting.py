"""Explains prompts layer by layer: a preview's, and those of recent requests."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prompt_layers.caller import Caller
from prompt_layers.chat import Client, Item, LayerName, LeftOut
from prompt_layers.context import MemoryContext
from prompt_layers.debug_record import DebugRecord
from prompt_layers.errors import NotFound
from prompt_layers.operations.pages import Page, page_of
from prompt_layers.operations.teams.shared_facts import layer_of
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.prompt import session_metadata, tool_definitions
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.prompt.freeze import Frozen, tagged
from prompt_layers.store.turn_state import read_debug_records, read_layers
from prompt_layers.zones import zone_of

_CHARS_A_TOKEN = 4
NOT_KEPT = "[not kept]"

CommandResult = Literal["changes", "asks", "declined"]
"""What a previewed "remember" or "forget" would do. If it changes memory, the layers are as they would be after."""


@dataclass(frozen=True, slots=True)
class Shown:
    name: LayerName
    text: str | None
    """None where the text is not kept."""
    tokens: int
    estimated: bool = False
    """All or a part of the text is not kept, and the tokens of that part are estimated from its length."""


@dataclass(frozen=True, slots=True)
class ToolTokens:
    memory: int = 0
    """The definitions of the memory tools."""
    client: int = 0
    """Those of the client's own. Of a past request, an estimate."""
    rounds: int = 0
    """The calls of memory tools and their results."""
    names: frozenset[str] = frozenset()
    """Of the memory tools."""

    @property
    def total(self) -> int:
        return self.memory + self.client + self.rounds


@dataclass(frozen=True, slots=True)
class Explanation:
    layers: Sequence[Shown]
    dropped_messages: int
    left_out: Sequence[LeftOut]
    window: int | None
    tools: ToolTokens = ToolTokens()
    command: CommandResult | None = None


@dataclass(frozen=True, slots=True)
class PastRequest:
    record: DebugRecord
    explanation: Explanation
    prefix_reused: float | None
    """The share of its text that began the conversation's previous request too, if that is still on record."""


async def explain(turn: OpenTurn, memory_tools: frozenset[str], client_tools: str) -> Explanation:
    """`memory_tools` are names, and `client_tools` is JSON."""
    request = turn.request
    prompt = turn.prompt
    tokens = turn.given.context.tokens
    latest = latest_start(request.items)
    texts: list[tuple[LayerName, str]] = [
        ("system", prompt.system),
        ("developer", request.instructions),
        *prompt.layers,
        ("current_session", _transcript(request.items[prompt.dropped : latest])),
        ("latest_message", "\n\n".join(filter(None, (_transcript(request.items[latest:]), prompt.attachment)))),
    ]

    def count() -> Explanation:
        layers = [Shown(name, text, tokens.count(text)) for name, text in texts if text]
        ours = tokens.count(tool_definitions.text_of(memory_tools))
        tools = ToolTokens(ours, tokens.count(client_tools), names=memory_tools)
        return Explanation(layers, prompt.dropped, prompt.left_out, turn.window, tools, _result_of(turn.notices))

    return await asyncio.to_thread(count)


def _result_of(notices: Sequence[Notice]) -> CommandResult | None:
    if any(notice.offer for notice in notices):
        return "asks"
    if any(notice.effect for notice in notices):
        return "changes"
    # What is saved for a team is not applied to a preview's layers.
    return "declined" if any(notice.kind != "shared" for notice in notices) else None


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
    await asyncio.to_thread(context.tokens.load)
    memory = await _memory_layers(context, caller, record, frozen) if frozen else []

    system = context.config.system_prompt if record.has_system_prompt else ""
    latest = "\n\n".join(filter(None, (record.message, record.attachment)))
    latest_unkept = max(record.latest_chars - len(record.message), 0)
    layers = [
        Shown("system", system, context.tokens.count(system)),
        Shown("developer", None, _estimate(record.instruction_chars), estimated=True),
        *memory,
        Shown("current_session", None, _estimate(record.session_chars), estimated=True),
        Shown("latest_message", latest, context.tokens.count(latest) + _estimate(latest_unkept), latest_unkept > 0),
    ]
    tools = ToolTokens(
        context.tokens.count(tool_definitions.text_of(record.memory_tools)),
        _estimate(record.client_tool_chars),
        _round_tokens(context, record),
        record.memory_tools,
    )
    left_out = frozen.left_out if frozen else ()
    explanation = Explanation([each for each in layers if each.tokens], record.dropped, left_out, record.window, tools)
    previous = next((each for each in records[at + 1 :] if each.conversation_id == record.conversation_id), None)
    head = len(system) + record.instruction_chars + sum(len(each.text or "") for each in memory)
    return PastRequest(record, explanation, _reused(record, previous, head) if previous else None)


async def _memory_layers(context: MemoryContext, caller: Caller, record: DebugRecord, frozen: Frozen) -> list[Shown]:
    texts: dict[LayerName, str] = dict(frozen.layers)
    if frozen.shared_refs:
        # Only what the user's teams of today still hold.
        teams = await context.store.teams(caller.owner.app).seen_by(caller.owner.user)
        texts["team_memory"] = await layer_of(context, caller, teams, frozen.shared_refs, zone_of(record.timezone))
    layers = {name: Shown(name, text, context.tokens.count(text)) for name, text in texts.items()}
    if frozen.figures:
        layers["session_metadata"] = _metadata(context, record, frozen.figures)
    return [layers[name] for name in record.layers_sent if name in layers]


def _metadata(context: MemoryContext, record: DebugRecord, figures: session_metadata.Figures) -> Shown:
    unkept = dict(record.unkept_chars)
    details = session_metadata.details_of(Client()) | dict.fromkeys(unkept, NOT_KEPT)
    text = tagged(
        "session_metadata", session_metadata.render_with(context.templates, figures, record.timezone, details)
    )
    tokens = context.tokens.count(text.replace(f" {NOT_KEPT}", "")) + sum(map(_estimate, unkept.values()))
    return Shown("session_metadata", text, tokens, estimated=bool(unkept))


def _round_tokens(context: MemoryContext, record: DebugRecord) -> int:
    if not record.memory_tools:
        return 0  # The upstream refused the tools, and the request that it answered had none of their rounds.
    kept = "".join(use.arguments + use.result for use in record.tool_uses)
    return context.tokens.count(kept) + _estimate(max(record.tool_use_chars - len(kept), 0))


def _estimate(chars: int) -> int:
    return math.ceil(chars / _CHARS_A_TOKEN)


def _reused(record: DebugRecord, previous: DebugRecord, head: int) -> float:
    if record.head != previous.head:
        return 0
    own = record.session_chars + record.latest_chars
    shared = min(previous.session_chars + previous.latest_chars, own) if record.dropped == previous.dropped else 0
    return round((head + shared) / max(head + own + len(record.attachment), 1), 3)


async def _debug_records(context: MemoryContext, caller: Caller) -> list[DebugRecord]:
    records = await read_debug_records(context.store.user(caller.owner))
    return [record for record in records if record.scope == caller.scope]
