"""The list of models in Anthropic's shape."""

from datetime import UTC, datetime

from proxy.wire.codec import Json, as_count

_LATEST_TIME = 2**32


def model_entry(model: Json) -> Json:
    """From an entry in OpenAI's shape. One of Anthropic's own stays as it is."""
    if model.get("type") == "model" and "created_at" in model:
        return model
    created = datetime.fromtimestamp(min(as_count(model.get("created")) or 0, _LATEST_TIME), UTC)
    return {
        "type": "model",
        "id": model["id"],
        "display_name": model["id"],
        "created_at": created.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "lifecycle": "active",
    }


def model_list(models: list[Json]) -> Json:
    """All on one page. There is always the echo model."""
    entries = [model_entry(model) for model in models]
    return {"data": entries, "has_more": False, "first_id": entries[0]["id"], "last_id": entries[-1]["id"]}
