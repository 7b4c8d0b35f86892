"""The steps by which a refused request sheds what memory added. Pure, and the same for every wire format."""

from collections.abc import Collection
from dataclasses import replace
from typing import get_args

from prompt_layers.caller import Mode
from prompt_layers.chat import Prompt
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.store.keys import digest
from prompt_layers.store.step_downs import Step
from proxy.chat.incoming import Incoming
from proxy.upstream.quirks import Effect
from proxy.wire.api import Call

_STEPS: tuple[Step, ...] = get_args(Step)
_SMALL_CHARS = 4_096


def steps_below(step: Step, mode: Mode, call: Call) -> list[Step]:
    """In mode `off` memory has never changed the prompt, so a refusal of the model's reasoning is the client's.

    A client's housekeeping on the history of a chat is the exception: that chat did have memory.
    """
    lower = _STEPS[_STEPS.index(step) + 1 :]
    had_memory = mode != "off" or call.implied_mode == "off"
    return [each for each in lower if each != "no_thinking" or had_memory]


def allows_tools(step: Step) -> bool:
    return step in ("full", "no_thinking")


def prompt_at(step: Step, prompt: Prompt, call: Call, quirks: Collection[Effect]) -> Prompt:
    if step == "own_request":
        return Prompt()
    if step == "layers_in_user_message" or "layers_in_user_message" in quirks:
        prompt = replace(prompt, in_user_message=True)
    if step == "no_thinking":
        return replace(prompt, thinking_from=len(call.items))
    if "no_earlier_thinking" in quirks and (prompt.memory or prompt.attachment or prompt.dropped):
        # A lower step changes the prompt that the current turn's thinking is bound to as well.
        return replace(prompt, thinking_from=latest_start(call.items) if step == "full" else len(call.items))
    return prompt


def features_of(call: Call) -> tuple[str, ...]:
    """What upstreams often refuse beside memory's additions, in words that are not the client's."""
    present = {
        "instructions": bool(call.instructions),
        "tools": bool(call.tools),
        "hosted tools": call.has_hosted_tools,
        "reasoning effort": bool(call.reasoning_effort),
        "earlier replies": any(item.role == "assistant" for item in call.items),
        "media": any(item.extra_tokens for item in call.items),
        "streamed": bool(call.body.get("stream")),
    }
    return tuple(name for name in present if present[name])


def kind_of(incoming: Incoming) -> str:
    """Equal for requests that an upstream is likely to treat alike."""
    call = incoming.call
    route = incoming.route
    chars = len(call.instructions) + sum(len(item.text) for item in call.items)
    size_class = (chars // _SMALL_CHARS).bit_length()
    destination = (route.url or "", route.model, call.path)
    additions = (incoming.request.mode, incoming.recall)
    settings = (call.reasoning_effort, *features_of(call), *sorted(call.body))
    return digest(32, *destination, *additions, str(size_class), *settings)
