"""Leaves out thinking blocks that Anthropic would refuse.

A block's signature covers the exact prompt before it. The client resends the block without what the proxy had added to
that prompt, such as a notice, a hidden tool round or older layers.
"""

from collections.abc import Iterable

from proxy.wire.codec import Json, as_object, as_objects, as_text

THINKING_TYPES = ("thinking", "redacted_thinking")


def without_thinking(messages: Iterable[Json]) -> list[Json]:
    """A message that held nothing else goes too, since an empty one is refused."""
    kept = []
    for message in messages:
        blocks = as_objects(message.get("content"))
        others = [block for block in blocks if block.get("type") not in THINKING_TYPES]
        if len(others) == len(blocks):
            kept.append(message)
        elif others:
            kept.append(message | {"content": others})
    return kept


def upstream_drops_stale_thinking(body: Json) -> bool:
    binding = as_object(as_object(body.get("thinking")).get("block_binding"))
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def without_fixed_budget(body: Json) -> Json:
    """For a tool round that has lost its thinking, with which it must begin if thinking has a fixed budget."""
    if as_object(body.get("thinking")).get("type") != "enabled":
        return body
    body = {name: value for name, value in body.items() if name != "thinking"}
    # An edit that clears thinking is refused while thinking is off.
    if management := as_object(body.get("context_management")):
        edits = as_objects(management.get("edits"))
        others = [edit for edit in edits if not as_text(edit.get("type")).startswith("clear_thinking")]
        body["context_management"] = management | {"edits": others}
    return body
