"""Plays the demo's month through a real server. Every result is read back from that server."""

import json
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from prompt_layers.routing import ECHO
from proxy.cli.demo.server import Client, serving

_RECENT_CONVERSATIONS = 4


class Conversation(BaseModel):
    days_ago: int
    said: list[str]
    shown: bool = False


class Month(BaseModel):
    user: str
    card: str
    forgotten: str
    question: str
    crm: dict[str, str]
    past: list[Conversation]


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    text: str
    tokens: int


@dataclass(frozen=True, slots=True)
class Outcome:
    replacements: list[tuple[str, str]]
    """The text of each superseded fact, and of the fact that replaced it."""
    stored_card_message: str
    mentions_before: int
    mentions_after: int
    layers: list[Layer]
    """What the model is given with the month's question."""


def load_month() -> Month:
    return Month(**tomllib.loads(Path(__file__).with_name("month.toml").read_text("utf-8")))


def play(month: Month) -> Outcome:
    with serving(month.user, {"RECENT_ITEMS": str(_RECENT_CONVERSATIONS)}) as client:
        for conversation in month.past:
            _post(client, conversation)
        client.call("POST", "/v1/memory/refresh")

        record = {"user": month.user, "as_of": datetime.now(UTC).isoformat(), **month.crm}
        client.call("POST", "/v1/memory/sync", [record])
        stored_card_message = _chat_and_read_back(client, month.card)

        mentions_before = _mentions(client, month.forgotten)
        client.call("POST", "/v1/memory/forget", {"text": month.forgotten})
        client.call("POST", "/v1/memory/refresh")

        layers = client.call("POST", "/debug/prompt", _chat_request(month.question))["layers"]
        return Outcome(
            replacements=_replacements(client),
            stored_card_message=stored_card_message,
            mentions_before=mentions_before,
            mentions_after=_mentions(client, month.forgotten),
            layers=[Layer(layer["name"], layer["text"], layer["tokens"]) for layer in layers if layer["text"]],
        )


def _post(client: Client, conversation: Conversation) -> None:
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(conversation.said)]
    began = datetime.now(UTC) - timedelta(days=conversation.days_ago)
    client.call("POST", "/v1/memory/conversations", {"created_at": began.isoformat(), "messages": messages})


def _chat_request(text: str) -> dict[str, object]:
    return {"model": ECHO, "messages": [{"role": "user", "content": text}]}


def _chat_and_read_back(client: Client, text: str) -> str:
    client.call("POST", "/v1/chat/completions", _chat_request(text))
    latest = client.call("GET", "/v1/memory/conversations?limit=1")["data"][0]
    messages = client.call("GET", f"/v1/memory/conversations/{latest['id']}")["messages"]
    return str(messages[0]["content"])


def _mentions(client: Client, word: str) -> int:
    return json.dumps(client.call("GET", "/v1/memory/export")).lower().count(word.lower())


def _replacements(client: Client) -> list[tuple[str, str]]:
    facts = client.call("GET", "/v1/memory/facts?status=all")["data"]
    texts = {fact["id"]: fact["text"] for fact in facts}
    return sorted((fact["text"], texts[fact["superseded_by"]]) for fact in facts if fact["superseded_by"] in texts)
