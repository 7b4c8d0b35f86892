"""What a request would be given, and what recent ones were."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers.assemble import latest_start
from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest, Client, Item, LayerName, LeftOut, Prompt
from prompt_layers.errors import NotFound
from prompt_layers.layers import session_metadata
from prompt_layers.layers.freeze import tagged
from prompt_layers.operations.core import Core, Page, page_of
from prompt_layers.operations.turns import OpenTurn
from prompt_layers.store.opening import read_layers, read_trails
from prompt_layers.trail import Trail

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
    trail: Trail
    explanation: Explanation
    prefix_reused: float | None
    """The share of its text that began the conversation's previous request too, if that is still on record."""


async def explain(turn: OpenTurn) -> Explanation:
    return await explain_prompt(turn.core, turn.request, turn.prompt, turn.window)


async def explain_prompt(core: Core, request: ChatRequest, prompt: Prompt, window: int | None) -> Explanation:
    latest = latest_start(request.items)
    texts: list[tuple[LayerName, str]] = [
        ("system", prompt.system),
        ("developer", request.instructions),
        *prompt.layers,
        ("current_session", _transcript(request.items[prompt.dropped : latest])),
        ("latest_message", "\n\n".join(filter(None, (_transcript(request.items[latest:]), prompt.attachment)))),
    ]
    layers = await asyncio.to_thread(
        lambda: [Shown(name, text, core.tokens.count(text)) for name, text in texts if text]
    )
    return Explanation(layers, prompt.dropped, prompt.left_out, window)


def _transcript(items: Sequence[Item]) -> str:
    return items[0].text if len(items) == 1 else "\n".join(f"{item.role}: {item.text}" for item in items)


async def list_requests(core: Core, caller: Caller, *, limit: int = 100, after: str | None = None) -> Page[Trail]:
    """Newest first."""
    return page_of(await _trails(core, caller), limit, after)


async def get_request(core: Core, caller: Caller, request_id: str) -> PastRequest:
    trails = await _trails(core, caller)
    at = next((at for at, trail in enumerate(trails) if trail.id == request_id), None)
    if at is None:
        raise NotFound("There is no such request on record.")
    trail = trails[at]
    frozen = await read_layers(core.store.user(caller.owner), trail.layers_name)
    texts: dict[LayerName, str] = dict(frozen.layers) if frozen else {}
    if frozen and frozen.figures:
        metadata = session_metadata.render(core.templates, frozen.figures, Client())
        texts["session_metadata"] = tagged("session_metadata", metadata)
    await asyncio.to_thread(core.tokens.load)

    def shown(name: LayerName, text: str) -> Shown:
        return Shown(name, text, core.tokens.count(text))

    latest = shown("latest_message", "\n\n".join(filter(None, (trail.message, trail.attachment))))
    unkept = max(trail.latest_chars - len(trail.message), 0) // _CHARS_A_TOKEN
    layers = [
        shown("system", core.config.system_prompt),
        Shown("developer", None, -(-trail.instruction_chars // _CHARS_A_TOKEN)),
        *(shown(name, texts.get(name, "")) for name in trail.layers_sent),
        Shown("current_session", None, -(-trail.session_chars // _CHARS_A_TOKEN)),
        Shown(latest.name, latest.text, latest.tokens + unkept),
    ]
    left_out = frozen.left_out if frozen else ()
    explanation = Explanation([each for each in layers if each.tokens], trail.dropped, left_out, trail.window)
    previous = next((each for each in trails[at + 1 :] if each.conversation_id == trail.conversation_id), None)
    head = len(core.config.system_prompt) + trail.instruction_chars + sum(map(len, texts.values()))
    return PastRequest(trail, explanation, _reused(trail, previous, head) if previous else None)


def _reused(trail: Trail, previous: Trail, head: int) -> float:
    if trail.head != previous.head:
        return 0
    own = trail.session_chars + trail.latest_chars
    shared = min(previous.session_chars + previous.latest_chars, own) if trail.dropped == previous.dropped else 0
    return round((head + shared) / max(head + own + len(trail.attachment), 1), 3)


async def _trails(core: Core, caller: Caller) -> list[Trail]:
    return [trail for trail in await read_trails(core.store.user(caller.owner)) if trail.scope == caller.scope]
