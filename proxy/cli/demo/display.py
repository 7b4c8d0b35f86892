"""Shows the demo in a terminal."""

import re
import sys

from rich.console import Console
from rich.text import Text

from prompt_layers.language.encoder.loading import load_encoder
from proxy import logs
from proxy.cli.demo.playing import Layer, Month, Outcome, load_month, play

_WIDTH = 112
_COLOURS = {
    "session_metadata": "blue",
    "user_memory": "green",
    "user_insights": "magenta",
    "recent_conversations": "cyan",
    "related_history": "yellow",
}


def run_demo() -> None:
    month = load_month()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    screen = Console(highlight=False)
    screen.width = min(screen.width, _WIDTH) if screen.is_terminal else _WIDTH

    logs.configure("info", "demo", plain=True)  # for the progress of the download
    load_encoder()
    _show_month(screen, month)
    with Console(stderr=True).status("Playing them through a proxy, a worker and Redis in a temporary folder"):
        outcome = play(month)
    _show_changes(screen, month, outcome)
    _show_prompt(screen, month, outcome)
    _heading(screen, "No language model was called. To give your own client this memory:")
    screen.print(
        Text.assemble("  ", ("memstrata serve", "bold green"), ", then set its base URL to http://127.0.0.1:8400/v1\n")
    )


def _show_month(screen: Console, month: Month) -> None:
    _heading(screen, f"{month.user}, an invented user, has had {len(month.past)} conversations this month. Among them:")
    for conversation in month.past:
        if conversation.shown:
            _labelled(screen, f"{conversation.days_ago} days ago", Text(conversation.said[0]))


def _show_changes(screen: Console, month: Month, outcome: Outcome) -> None:
    _heading(screen, "Today a CRM sends her invoice email, she types a card number, and she deletes a topic. So far:")
    for old, new in outcome.replacements:
        _labelled(screen, "Replaced", Text.assemble((old, "strike"), (" → ", "green"), new))
    _labelled(screen, "Stored", Text(outcome.stored_card_message))
    counts = f"{outcome.mentions_before} mentions in her export before, {outcome.mentions_after} now"
    _labelled(screen, "Deleted", Text(f"{month.forgotten}: {counts}"))


def _show_prompt(screen: Console, month: Month, outcome: Outcome) -> None:
    _heading(screen, "Now she opens a new conversation. Her client sends only the last line, and the model gets this:")
    for layer in outcome.layers:
        if layer.name in _COLOURS:
            _show_layer(screen, layer)
    _hanging(screen, Text("  user: ", style="bold"), Text(month.question))


def _show_layer(screen: Console, layer: Layer) -> None:
    colour = _COLOURS[layer.name]
    for number, line in enumerate(layer.text.splitlines()):
        if re.fullmatch(r"</?\w+[^>]*>", line):
            size = "" if number else f"  {layer.tokens} tokens"
            screen.print(Text.assemble("  ", (line, f"bold {colour}"), (size, "dim")))
        elif line.startswith("- "):
            text = Text(line[2:])
            text.highlight_regex(r"^\d{4}-\d\d-\d\d|\([^()]*\)$|^\[[^]]*\]", "dim")
            _hanging(screen, Text("  - ", style=colour), text)
        else:
            _hanging(screen, Text("  "), Text(line, style="dim"))
    screen.print()


def _heading(screen: Console, text: str) -> None:
    screen.print(Text(f"\n{text}\n", style="bold"))


def _labelled(screen: Console, label: str, text: Text) -> None:
    _hanging(screen, Text(f"  {label:14}", style="dim"), text)


def _hanging(screen: Console, lead: Text, text: Text) -> None:
    """Long lines fold under their own start."""
    for number, line in enumerate(text.wrap(screen, max(screen.width - len(lead), 20))):
        line.rstrip()
        screen.print(Text.assemble(" " * len(lead) if number else lead, line), soft_wrap=True)
