"""Keeps the reasoning behind a hidden call from coming back without that call, which upstreams refuse."""

from proxy.wire.codec import Json, as_object, as_text

ORPHAN = "memstrata.orphan"
"""Stands in the `encrypted_content` of such an item if a stream had already begun to show it."""

Pending = tuple[Json, bytes | None]
"""An event, with its bytes if it is unchanged."""


class ReasoningGate:
    """Holds a stream's reasoning items until it is known what they lead to. Text for the user to read never waits."""

    def __init__(self) -> None:
        self._held: list[Pending] = []

    def admit(self, event: Json, raw: bytes) -> list[Pending]:
        """Takes any event but those of hidden calls, and returns the events that may go to the client now."""
        kind = as_text(event.get("type"))
        if not kind.startswith("response."):  # such as a keep-alive, which says nothing of what follows
            return [(event, raw)]
        self._held.append((event, raw))
        is_reasoning = kind.startswith("response.reasoning") or _is_reasoning(as_object(event.get("item")))
        waits = is_reasoning and not kind.endswith(".delta")
        return [] if waits else self.release()

    def release(self) -> list[Pending]:
        held = self._held
        self._held = []
        return held

    def release_orphans(self) -> list[Pending]:
        """Closes the item that the client has seen open, and drops those that it has not seen."""
        closing: list[Pending] = []
        for event, raw in self.release():
            if event.get("type") == "response.output_item.added":
                break
            if item := as_object(event.get("item")):
                closing.append((event | {"item": item | {"encrypted_content": ORPHAN}}, None))
            else:
                closing.append((event, raw))
        return closing


def is_orphan(item: Json) -> bool:
    return item.get("encrypted_content") == ORPHAN


def without_reasoning(items: list[Json]) -> list[Json]:
    """A reply or call that keeps its id would be refused without the reasoning that the upstream stored with it."""
    if not any(_is_reasoning(item) for item in items):
        return items
    kept = []
    for item in items:
        if item.get("role") == "assistant" or item.get("type") in ("function_call", "custom_tool_call"):
            kept.append(without_id(item))
        elif not _is_reasoning(item):
            kept.append(item)
    return kept


def without_id(item: Json) -> Json:
    return {name: value for name, value in item.items() if name != "id"}


def _is_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning"
