"""The ids by which a request names things that the upstream keeps: files, conversations, items and the like."""

from collections.abc import Collection, Sequence

from proxy.wire.codec import Json, as_object, as_objects, as_text

_ID_FIELDS = frozenset({"file_id", "file_ids", "vector_store_ids", "container", "container_id"})
_TOP_FIELDS = ("messages", "input", "tools", "images", "image", "mask")
# Only these are entered, since a tool's schema and arguments may have a `file_id` of the client's own.
_NESTED_FIELDS = frozenset(
    {"content", "output", "file", "source", "tools", "container", "environment", "input_image_mask"}
)


def required_ids(body: Json) -> set[str]:
    """Those that the request cannot do without."""
    variables = as_object(as_object(body.get("prompt")).get("variables"))
    found = ids_within([*map(body.get, _TOP_FIELDS), *variables.values()])
    found.add(conversation_of(body))
    found.add(as_text(as_object(body.get("container")).get("id") or body.get("container")))
    found.add(as_text(as_object(body.get("thread")).get("previous_message_id")))
    for item in as_objects(body.get("input")):
        if _is_reference(item):
            found.add(as_text(item.get("id")))
    return found - {""}


def optional_ids(body: Json) -> set[str]:
    """Those of items that are sent whole. The upstream may still look such an item up by its id."""
    return {_optional_id(item) for item in as_objects(body.get("input"))} - {""}


def without_ids(body: Json, unknown: Collection[str]) -> Json:
    """`unknown` are some of its `optional_ids`. Reasoning is held by the upstream alone, and so goes with its id."""
    items = []
    for item in body["input"]:
        if _optional_id(as_object(item)) not in unknown:
            items.append(item)
        elif item.get("type") != "reasoning":
            items.append({name: value for name, value in item.items() if name != "id"})
    return body | {"input": items}


def ids_in_output(items: Sequence[Json]) -> set[str]:
    found = {as_text(item.get(name)) for item in items for name in ("id", "container_id")}
    return found - {""}


def conversation_of(body: Json) -> str:
    given = body.get("conversation")
    return as_text(as_object(given).get("id") or given)


def _is_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or (item.get("type") is None and "role" not in item)


def _optional_id(item: Json) -> str:
    """An encrypted item is its own proof that the client was given it."""
    is_encrypted = item.get("type") in ("reasoning", "compaction") and item.get("encrypted_content")
    return "" if is_encrypted or _is_reference(item) else as_text(item.get("id"))


def ids_within(values: Sequence[object]) -> set[str]:
    found: set[str] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            for name in _ID_FIELDS.intersection(value):
                named = value[name]
                found.update(map(as_text, named if isinstance(named, list) else [named]))
            waiting += [value[name] for name in _NESTED_FIELDS.intersection(value)]
    return found
