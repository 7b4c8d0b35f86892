"""The memory tools as a model is told of them, in the form of Chat Completions."""

from collections.abc import Collection
from typing import Any

import msgspec

NAMES = ("conversation_search", "recent_chats", "memory_user_edits")


def _tool(name: str, description: str, required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


# These go with every request and stand before the cached prefix: they are short, and never vary.
_TEXT = {"type": "string"}
_DATE = {"type": "string", "description": "ISO date"}
SEARCH = _tool(
    NAMES[0],
    "Search your earlier conversations with this user. Use it when they refer to something said before.",
    ["query"],
    query={"type": "string", "description": "The topic, in their language"},
    max_results={"type": "integer", "minimum": 1, "maximum": 10},
    since=_DATE,
    until=_DATE,
)
RECENT = _tool(
    NAMES[1],
    "List your earlier conversations with this user by time.",
    [],
    n={"type": "integer", "minimum": 1, "maximum": 20},
    sort_order={"type": "string", "enum": ["desc", "asc"]},
    since=_DATE,
    until=_DATE,
)
EDITS = _tool(
    NAMES[2],
    "View or change the facts saved about this user, when they ask you to remember, correct or forget something.",
    ["command"],
    command={"type": "string", "enum": ["view", "add", "replace", "remove"]},
    text={"type": "string", "description": "The fact, as one sentence in the first person"},
    id={"type": "string", "description": "From view"},
    quote={"type": "string", "description": "For a change: their exact words in this chat that call for it"},
)


def named(names: Collection[str]) -> list[dict[str, Any]]:
    return [tool for name, tool in zip(NAMES, (SEARCH, RECENT, EDITS), strict=True) if name in names]


def text_of(names: Collection[str]) -> str:
    """Their JSON, by which their tokens are counted."""
    return msgspec.json.encode(named(names)).decode() if names else ""
