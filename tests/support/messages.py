"""A client of the Messages API that checks the order and numbering of a stream's events."""

import json

import httpx

from tests.support.chatting import events
from tests.support.product import User


def said(content: object) -> dict:
    return {"role": "user", "content": content}


def ask(user: User, messages: list[dict], headers: dict[str, str] | None = None, **fields: object) -> httpx.Response:
    body = {"max_tokens": 100, "messages": messages, **fields}
    return user.product.http.post("/v1/messages", json=body, headers=user.headers | (headers or {}))


def final_message(response: httpx.Response) -> dict:
    assert response.is_success, response.text
    if "event-stream" not in response.headers["content-type"]:
        return response.json()
    first, *middle, last, stop = [event for event in events(response) if event["type"] != "ping"]
    assert (first["type"], last["type"], stop["type"]) == ("message_start", "message_delta", "message_stop")
    blocks = []
    for event in middle:
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        assert event["index"] == len(blocks) - 1
        block = blocks[-1]
        for name, piece in event.get("delta", {}).items():
            if name != "type":
                block[name] = block.get(name, "") + piece
        if event["type"] == "content_block_stop" and "partial_json" in block:
            block["input"] = json.loads(block.pop("partial_json"))
    return first["message"] | last["delta"] | {"content": blocks, "usage": first["message"]["usage"] | last["usage"]}
