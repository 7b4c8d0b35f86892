"""The cache mark after the layers. Anthropic takes four marks, and no short-lived one before a long-lived one."""

from proxy.wire.codec import Json, as_object, as_objects
from proxy.wire.messages.blocks import blocks_of, flattened

_MOST_MARKS = 4


def layers_mark(body: Json) -> Json:
    """The fields to add to the block of the layers. There are none if the client has used up the marks."""
    earlier = _marks([*as_objects(body.get("tools")), *blocks_of(body.get("system"))])
    # A mark on the request itself stands for one on its last block.
    later = _marks([*flattened(body["messages"]), body])
    if len(earlier) + len(later) >= _MOST_MARKS:
        return {}
    mark = {"type": "ephemeral"}
    if any(each.get("ttl") == "1h" for each in later):
        mark["ttl"] = "1h"
    return {"cache_control": mark}


def _marks(holders: list[Json]) -> list[Json]:
    return [as_object(each["cache_control"]) for each in holders if each.get("cache_control")]
