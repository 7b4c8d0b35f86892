"""What tests of chat look at: a stream's events, and what was stored."""

import json

import httpx

from tests.support.product import User


def events(response: httpx.Response) -> list[dict]:
    return [json.loads(line[6:]) for line in response.content.split(b"\n") if line.startswith(b"data: {")]


def reply_text(response: httpx.Response) -> str:
    """Of a chat completion, streamed or not."""
    assert response.is_success, response.text
    if "event-stream" not in response.headers["content-type"]:
        return response.json()["choices"][0]["message"]["content"]
    return "".join(choice["delta"].get("content") or "" for each in events(response) for choice in each["choices"])


def transcripts(user: User) -> list[list[str]]:
    whole = [
        user.memory("GET", f"/conversations/{each['id']}") for each in user.memory("GET", "/conversations")["data"]
    ]
    return sorted([message["content"] for message in each["messages"]] for each in whole)


def offered(body: dict) -> set[str]:
    return {tool.get("function", tool)["name"] for tool in body.get("tools", [])}
