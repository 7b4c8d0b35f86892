"""A turn's cost as the store and a user's history grow: `python -m benchmarks.scale`.

Each number of users has a `memstrata serve` of its own, and they take turns. Its users are copies of one who has a
fact and a conversation, and each conversation is held by another of them. The workers are suspended meanwhile.
"""

import argparse
import contextlib
import os
import random
import signal
import time

import redis
import uvloop

from benchmarks.rig.client import Target
from benchmarks.rig.copies import multiply
from benchmarks.rig.measure import Case, Contender, measure
from benchmarks.rig.servers import FACTS, Memstrata, memstrata, mock_upstream
from benchmarks.rig.talk import Talk

TURNS = 10


def with_users(ours: Memstrata, count: int, talk: Talk, rounds: int) -> Contender:
    ours.call("/v1/memory/facts", "user0", {"text": FACTS[0]})
    ours.add_conversation("user0", talk, topic=0, turns=1)
    ours.call("/v1/memory/refresh", "user0", {})
    names = uvloop.run(multiply(ours.redis_url, count))
    chosen = random.Random(count).sample(names, min(rounds, len(names)))
    return Contender(f"{count:,} users", [ours.target(name, all_layers=False) for name in chosen])


def with_history(ours: Memstrata, messages: int, talk: Talk) -> Contender:
    user = f"history{messages}"
    for topic in range(messages // (2 * TURNS)):
        ours.add_conversation(user, talk, topic, TURNS)
    ours.add_user(user, talk)
    return Contender(f"A history of {messages:,} messages", [ours.target(user, all_layers=False)])


def _await_journal(ours: Memstrata) -> None:
    """The copies make Redis rewrite its journal, which takes a core."""
    with redis.Redis.from_url(ours.redis_url) as client:
        while client.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--histories", type=int, nargs="+", default=[2_000, 20_000], help="messages")
    parser.add_argument("--rounds", type=int, default=60, help="conversations of 10 turns, for each row")
    options, talk = parser.parse_args(), Talk()
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(mock_upstream())
        *stores, last = [
            stack.enter_context(memstrata(upstream, embedder="none")) for _ in range(len(options.users) + 1)
        ]
        contenders = [Contender("Direct", [Target(upstream)])]
        for ours, count in zip(stores, options.users, strict=True):
            contenders.append(with_users(ours, count, talk, options.rounds))
        contenders += [with_history(last, messages, talk) for messages in options.histories]
        for ours in (*stores, last):
            os.kill(ours.pid("worker"), signal.SIGSTOP)
            stack.callback(os.kill, ours.pid("worker"), signal.SIGCONT)
            _await_journal(ours)
        results = uvloop.run(measure(Case(long=False, stream=False), contenders, options.rounds, seconds=0.5, pause=0))
    print("| Store | Added median, ms | p99 | Requests a second |\n|---|--:|--:|--:|")
    for each in results[1:]:
        print(f"| {each.contender} | {each.median:.2f} | {each.p99:.2f} | {each.requests_a_second:,.0f} |")


if __name__ == "__main__":
    main()
