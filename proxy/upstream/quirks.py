"""Which rows of `quirks.toml` apply to a request."""

import re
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

    def concerns(self, route: Route) -> bool:
        if self.host and self.host != urlsplit(route.url or "").hostname:
            return False
        return bool(re.search(self.model, route.model, re.IGNORECASE))


_QUIRKS = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, list[_Quirk]])["quirks"]


def effects_on(route: Route, call: Call, *, chat_completions: bool) -> set[Effect]:
    conditions: dict[Condition, bool] = {
        "chat_completions": chat_completions,
        "effort_set": bool(call.reasoning_effort),
        "effort_not_none": call.reasoning_effort != "none",
        "hosted_tools": call.has_hosted_tools,
        "no_instructions": not call.instructions,
    }
    effects: set[Effect] = set()
    for quirk in _QUIRKS:
        if quirk.concerns(route) and all(conditions[name] for name in quirk.when):
            effects.add(quirk.effect)
    return effects


def with_reasoning_content(route: Route, body: Json) -> Json:
    """Takes a body in the form of Chat Completions, so it comes after any bridge."""
    if not any(quirk.effect == "reasoning_content" and quirk.concerns(route) for quirk in _QUIRKS):
        return body
    if not any(tool_name(tool) in tool_definitions.NAMES for tool in as_objects(body.get("tools"))):
        return body
    messages = []
    for message in body["messages"]:
        if message.get("role") == "assistant" and message.get("reasoning_content") is None:
            message = message | {"reasoning_content": ""}
        messages.append(message)
    return body | {"messages": messages}
