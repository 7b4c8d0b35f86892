"""What the demo does, and how it shows it. Every result that it prints was read back from the server."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

from prompt_layers.language.encoder.loading import load_encoder
from prompt_layers.routing import ECHO
from proxy import logs
from proxy.cli.demo.server import Client, DemoFailed, serving

_RECENT = 6
_WIDTH = 112
_COLOURS = {
    "session_metadata": "blue",
    "user_memory": "green",
    "user_insights": "magenta",
    "recent_conversations": "cyan",
    "team_memory": "green",
    "related_history": "yellow",
}


class _Past(BaseModel):
    days_ago: int
    said: list[str]


class _Month(BaseModel):
    user: str
    remember: str
    card: str
    forgotten: str
    search: str
    opening: str
    crm: dict[str, str]
    past: list[_Past]


def tell() -> None:
    month = _Month(**tomllib.loads(Path(__file__).with_name("month.toml").read_text("utf-8")))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    screen, waiting = Console(highlight=False), Console(stderr=True)
    screen.width = min(screen.width, _WIDTH) if screen.is_terminal else _WIDTH

    logs.configure("info", "demo", plain=True)  # for the progress of the download
    load_encoder()
    starting = waiting.status("Starting a proxy, a worker and Redis in a temporary folder")
    with starting as status, serving(month.user, {"RECENT_ITEMS": str(_RECENT)}) as client:
        status.update(f"Playing {month.user}'s month")
        _play_past(client, month)
        events = list(_play_today(client, month))
        layers = client.call("POST", "/debug/prompt", _request(month.opening))["layers"]

    _heading(screen, f"{month.user}, an invented user, has had {len(month.past)} conversations this month. Today:")
    for who, what, outcome in events:
        _hanging(screen, Text(f"  {who:14}", style="dim"), Text(f"“{what}”"))
        _hanging(screen, Text(f"{'→':>17} ", style="green"), outcome)
    _heading(screen, "Now she opens a new conversation. Her client sends one line, and the model gets this:")
    for layer in layers:
        if layer["name"] in _COLOURS and layer["text"]:
            _show_layer(screen, layer)
    screen.print(Text.assemble("  ", ("user: ", "bold"), month.opening))
    _heading(screen, "No language model wrote any of it. To give your own client this memory:")
    screen.print(
        Text.assemble("  ", ("memstrata serve", "bold green"), ", then set its base URL to http://127.0.0.1:8400/v1\n")
    )


def _play_past(client: Client, month: _Month) -> None:
    for past in month.past:
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(past.said)]
        began = datetime.now(UTC) - timedelta(days=past.days_ago)
        client.call("POST", "/v1/memory/conversations", {"created_at": began.isoformat(), "messages": messages})
    client.call("POST", "/v1/memory/refresh")


def _play_today(client: Client, month: _Month) -> Iterator[tuple[str, str, Text]]:
    """Who did what, and what came of it."""
    known = _superseded(client)
    client.call("POST", "/v1/chat/completions", _request(month.remember))
    yield "She says", month.remember, _retired(_superseded(client) - known)

    known = _superseded(client)
    client.call("POST", "/v1/memory/sync", [{"user": month.user, "as_of": datetime.now(UTC).isoformat(), **month.crm}])
    yield "The CRM says", month.crm["text"], _retired(_superseded(client) - known)

    client.call("POST", "/v1/chat/completions", _request(month.card))
    latest = client.call("GET", "/v1/memory/conversations?limit=1")["data"][0]["id"]
    stored = client.call("GET", f"/v1/memory/conversations/{latest}")["messages"][0]["content"]
    yield "She says", month.card, Text.assemble(("stored as: ", "dim"), stored)

    before = _mentions(client, month.forgotten)
    client.call("POST", "/v1/memory/forget", {"text": month.forgotten})
    client.call("POST", "/v1/memory/refresh")
    counts = f"{before} before, {_mentions(client, month.forgotten)} now"
    yield "She forgets", month.forgotten, Text.assemble(("mentions in all that is kept: ", "dim"), counts)

    hits = client.call("POST", "/v1/memory/search", {"query": month.search, "limit": 3})["data"]
    if (answer := next((hit for hit in hits if hit["role"] == "assistant"), None)) is None:
        raise DemoFailed("The demo's search found nothing.")
    yield "A search for", month.search, Text.assemble((f"found, {answer['created_at'][:10]}: ", "dim"), answer["text"])


def _request(text: str) -> dict[str, object]:
    return {"model": ECHO, "messages": [{"role": "user", "content": text}]}


def _superseded(client: Client) -> set[str]:
    return {fact["text"] for fact in client.call("GET", "/v1/memory/facts?status=all")["data"] if fact["superseded_by"]}


def _mentions(client: Client, word: str) -> int:
    return json.dumps(client.call("GET", "/v1/memory/export")).count(word)


def _retired(texts: set[str]) -> Text:
    return Text.assemble(("supersedes: ", "dim"), (" ".join(sorted(texts)) or "nothing", "strike"))


def _heading(screen: Console, text: str) -> None:
    screen.print(Text(f"\n{text}\n", style="bold"))


def _hanging(screen: Console, lead: Text, text: Text) -> None:
    """Long lines fold under their own start."""
    for number, line in enumerate(text.wrap(screen, max(screen.width - len(lead), 20))):
        line.rstrip()
        screen.print(Text.assemble(" " * len(lead) if number else lead, line), soft_wrap=True)


def _show_layer(screen: Console, layer: dict[str, Any]) -> None:
    """The layer's text as it is sent."""
    colour = _COLOURS[layer["name"]]
    for number, line in enumerate(layer["text"].splitlines()):
        if re.fullmatch(r"</?\w+[^>]*>", line):
            size = "" if number else f"  {layer['tokens']} tokens"
            screen.print(Text.assemble("  ", (line, f"bold {colour}"), (size, "dim")))
        elif line.startswith("- "):
            text = Text(line[2:])
            text.highlight_regex(r"^\d{4}-\d\d-\d\d|\([^()]*\)$|^\[[^]]*\]", "dim")
            _hanging(screen, Text("  - ", style=colour), text)
        else:
            _hanging(screen, Text("  "), Text(line, style="dim"))
    screen.print()
