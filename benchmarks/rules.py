"""How seldom the rules take a plain message for a command, and what they cost.

python -m benchmarks.rules DATA [--show]

DATA is a folder with topics.json (CLINC150) and locomo.json (LoCoMo).
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from prompt_layers.facts import conflicts, expiry
from prompt_layers.language import intent, warmup
from prompt_layers.records import Fact


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path}: {error}")


def _share(label: str, texts: Sequence[str], rule: Callable[[str], Sequence[Any]], *, show: bool | None) -> None:
    """`show` lists the hits (True) or the misses (False)."""
    results = [(text, rule(text)) for text in texts]
    hits = sum(bool(found) for _, found in results)
    print(f"{label}: {hits} of {len(texts)} ({hits / len(texts):.1%})")
    for text, found in results:
        if show is not None and bool(found) == show:
            print("   ", " | ".join(getattr(each, "text", None) or repr(each) for each in found) or text)


def _time(label: str, calls: Sequence[Callable[[], object]]) -> None:
    spent = []
    for call in calls:
        start = time.thread_time()
        call()
        spent.append((time.thread_time() - start) * 1e6)
    print(f"{label}: median {statistics.median(spent):,.0f} µs, slowest {max(spent):,.0f} µs of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="list what was taken for a command")
    options = parser.parse_args()
    domains = _load(options.data / "topics.json")["domains"]
    requests = [text for domain in domains.values() for texts in domain.values() for text in texts]
    chat = [
        message["content"]
        for person in _load(options.data / "locomo.json")
        for conversation in person["conversations"]
        for message in conversation["messages"]
        if message["role"] == "user"
    ]
    warmup.warm()

    hits = True if options.show else None
    _share("Requests taken for instructions", requests, intent.detect, show=hits)
    _share("Chat messages taken for instructions", chat, intent.detect, show=hits)

    facts = [Fact(str(at), text[:500]) for at, text in enumerate(chat[:1000])]
    new = Fact("new", "I live in Porto.", key="home_city")
    _time("detect, a chat message", [partial(intent.detect, text) for text in chat])
    _time("detect, an instruction", [partial(intent.detect, "Remember that my dog is called Biscuit.")] * 200)
    _time("detect, 100,000 characters of triggers", [partial(intent.detect, "remember that " * 7143)] * 5)
    _time("resolve_dates", [partial(expiry.resolve_dates, "I am away until Friday.", 1.8e9, "Europe/Paris")] * 200)
    _time(f"resolve against {len(facts):,} facts", [partial(conflicts.resolve, new, facts, replace=True)] * 20)


if __name__ == "__main__":
    main()
