"""What the privacy rules catch, what they spoil, and their speed: `python -m benchmarks.masking DATA_FOLDER`.

The folder holds samples of public data sets:
  identifiers.json  `[{"text", "values": [identifier]}]`, such as Presidio's synthetic sentences
  preferences.json  `[{"preference"}]`, such as PrefEval
  locomo.json       `[{"conversations": [{"messages": [{"content"}]}]}]`, everyday chat without identifiers
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from prompt_layers import limits
from prompt_layers.language.masking import mask
from prompt_layers.language.privacy import Kept, Refused, screen_fact, screen_passage

FLOODS = ("1 ", "1", "12345, ", "1234567 a ", "a1234 ", "(1", "password is ", "pw=a1b2c ", "密码", "sk-", "@://a:b")


def cpu_seconds(rule: Callable[[str], object], texts: Sequence[str]) -> float:
    """For one text: the mean over all, and the median of three rounds."""
    rounds = []
    for _ in range(3):
        began = time.process_time()
        for text in texts:
            rule(text)
        rounds.append((time.process_time() - began) / len(texts))
    return statistics.median(rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    rows, preferences, people = (
        json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("identifiers", "preferences", "locomo")
    )

    hidden = [value not in mask(row["text"]) for row in rows for value in row["values"]]
    print(f"identifiers masked: {sum(hidden)} of {len(hidden)}")
    chat = [each["content"] for person in people for talk in person["conversations"] for each in talk["messages"]]
    print(f"everyday messages changed by masking: {sum(mask(text) != text for text in chat)} of {len(chat)}")

    stated = [each["preference"] for each in preferences]
    results = [screen_fact(text, allow_sensitive=False) for text in stated]
    changed = [result for text, result in zip(stated, results, strict=True) if result != Kept(text)]
    lost = sum(isinstance(result, Refused) or "only an interest" in (result.note or "") for result in changed)
    print(f"preferences: {lost} lost and {len(changed) - lost} shortened, of {len(stated)}")

    length = statistics.mean(map(len, chat))
    print(f"mask: {cpu_seconds(mask, chat) * 1e6:.1f} µs for a message of {length:.0f} characters")
    print(f"screen: {cpu_seconds(partial(screen_passage, allow_sensitive=False), chat) * 1e6:.0f} µs")
    for unit in FLOODS:
        sizes = (limits.MESSAGE_CHARS // 10, limits.MESSAGE_CHARS)
        times = [f"{cpu_seconds(mask, [unit * (size // len(unit))]) * 1e3:.1f} ms for {size:,}" for size in sizes]
        print(f"mask, {unit!r} repeated: {', '.join(times)} characters")


if __name__ == "__main__":
    main()
