"""Plays the demo and rewrites the README's excerpt of it: `python -m proxy.cli.demo.excerpt README.md`."""

import re
import sys
import textwrap
from pathlib import Path

from prompt_layers.language.encoder.loading import load_encoder
from proxy.cli.demo.playing import Month, Outcome, load_month, play

_WIDTH = 100
_LAYERS = ("user_memory", "related_history")
_BLOCK = re.compile(r"(?<=<!-- demo -->\n).*?(?=<!-- /demo -->)", re.DOTALL)


def excerpt(month: Month, outcome: Outcome) -> str:
    """Has every entry of the layers that it shows, right or wrong, and none of their headings."""
    lines = [f"# {month.user} typed, among much else:"]
    for conversation in month.past:
        if conversation.shown:
            lines.append(f"{conversation.days_ago} days ago: {conversation.said[0]}")
    lines += ["", "# Today, in a new conversation, her client sends only:", month.question]
    lines += ["", "# Memstrata adds, among other layers:"]
    for layer in outcome.layers:
        if layer.name in _LAYERS:
            lines.append(f"<{layer.name}>")
            lines += [line for line in layer.text.splitlines() if line.startswith("- ")]
    folded = [textwrap.fill(line, _WIDTH, subsequent_indent="  ") for line in lines]
    return "\n".join(["```text", *folded, "```", ""])


def with_excerpt(page: str, text: str) -> str:
    rewritten, count = _BLOCK.subn(lambda _: text, page)
    if count != 1:
        raise SystemExit("The page needs one block between <!-- demo --> and <!-- /demo -->.")
    return rewritten


def main() -> None:
    readme = Path(sys.argv[1])
    page = readme.read_text("utf-8")
    month = load_month()
    load_encoder()
    readme.write_text(with_excerpt(page, excerpt(month, play(month))), "utf-8")


if __name__ == "__main__":
    main()
