"""Which rows of `quirks.toml` apply to a request."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from prompt_layers.prompt import tool_definitions
from prompt_layers.routing import Route
from proxy.wire.api import Call, tool_name
from proxy.wire.codec import Json, as_objects

Effect = Literal["no_tools", "layers_in_user_message", "no_earlier_thinking", "reasoning_content"]
Condition = Literal["chat_completions", "effort_set", "effort_not_none", "hosted_tools", "no_instructions"]


class _Quirk(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    effect: Effect
    model: str = ""
    host: str = ""
    when: frozenset[Condition] = frozenset()


_QUIRKS = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, list[_Quirk]])["quirks"]


@lru_cache(maxsize=256)
def _quirks_of(url: str | None, model: str) -> list[_Quirk]:
    host = urlsplit(url or "").hostname
    return [each for each in _QUIRKS if each.host in ("", host) and re.search(each.model, model, re.IGNORECASE)]


def effects_on(route: Route, call: Call, *, chat_completions: bool) -> set[Effect]:
    conditions: dict[Condition, bool] = {
        "chat_completions": chat_completions,
        "effort_set": bool(call.reasoning_effort),
        "effort_not_none": call.reasoning_effort != "none",
        "hosted_tools": call.has_hosted_tools,
        "no_instructions": not call.instructions,
    }
    return {each.effect for each in _quirks_of(route.url, route.model) if all(conditions[name] for name in each.when)}


def with_reasoning_content(route: Route, body: Json) -> Json:
    """Takes a body in the form of Chat Completions, so it comes after any bridge."""
    if not any(quirk.effect == "reasoning_content" for quirk in _quirks_of(route.url, route.model)):
        return body
    if not any(tool_name(tool) in tool_definitions.NAMES for tool in as_objects(body.get("tools"))):
        return body
    messages = []
    for message in body["messages"]:
        if message.get("role") == "assistant" and message.get("reasoning_content") is None:
            message = message | {"reasoning_content": ""}
        messages.append(message)
    return body | {"messages": messages}
