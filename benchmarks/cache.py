"""What frozen layers save a real server: `python -m benchmarks.cache PORT`, the port of llama.cpp's `llama-server`.

One conversation is held twice. The second time, a fact is edited before each turn, so that the layers change with
every turn, as they do where memory is searched at answer time. The server says how many tokens it had to process.
"""

import argparse
import statistics

from benchmarks.rig.servers import Memstrata, memstrata
from benchmarks.rig.talk import Talk


def converse(ours: Memstrata, user: str, turns: int, *, changing: bool) -> list[dict[str, float]]:
    """The server's `timings` of each turn."""
    talk, history, timings = Talk(), [], []
    ours.add_user(user, talk)
    for turn in range(turns):
        if changing:
            ours.call("/v1/memory/facts", user, {"text": f"I am on page {turn + 1} of my book.", "key": "page"})
        history.append({"role": "user", "content": talk.message()})
        body = {"model": "local", "messages": history, "max_tokens": 64, "temperature": 0}
        reply = ours.call("/v1/chat/completions", user, body)
        timings.append(reply["timings"])
        history.append({"role": "assistant", "content": reply["choices"][0]["message"]["content"]})
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--turns", type=int, default=6)
    options = parser.parse_args()
    print("| Layers | Prompt tokens a turn | Of those, processed |\n|---|--:|--:|")
    with memstrata(options.port, recall="off") as ours:
        # The first request also finds out the server's window, on which the layers' budget depends.
        hello = {"model": "local", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
        ours.call("/v1/chat/completions", "nobody", hello)
        for name, changing in (("Frozen", False), ("Changing", True)):
            later = converse(ours, name, options.turns, changing=changing)[1:]
            cached, processed = (statistics.mean(each[field] for each in later) for field in ("cache_n", "prompt_n"))
            print(f"| {name} | {cached + processed:,.0f} | {processed:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
