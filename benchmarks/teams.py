"""A turn's cost for a user in five teams of 200 facts, against one in none: `python -m benchmarks.teams`.

Each size of team has a `memstrata serve` of its own, and so has an app without teams. They take turns. All users have
the same ten facts of their own, and no worker runs.
"""

import argparse
import contextlib
import time
from dataclasses import replace

import uvloop

from benchmarks.rig.client import Target
from benchmarks.rig.measure import Case, Contender, measure
from benchmarks.rig.servers import FACTS, Memstrata, memstrata, mock_upstream
from benchmarks.rig.talk import Talk
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.records import Fact, Origin, Owner

TEAMS = 5
TEAM_FACTS = 200
_MEMBERS_A_COMMAND = 10_000


async def add_teams(redis_url: str, members: int) -> None:
    """The user "member" is in each. The others are only names on the teams' lists."""
    context = await MemoryContext.connect(Config(redis_url=redis_url))
    teams = context.store.teams("default")
    talk = Talk()
    blank = Fact("", "", origins=(Origin(key="benchmark"),), created_at=time.time(), confirmed_at=time.time())
    for number in range(TEAMS):
        team = f"team{number}"
        await teams.join(team, "member")
        for start in range(1, members, _MEMBERS_A_COMMAND):
            stop = min(start + _MEMBERS_A_COMMAND, members)
            await context.store.redis.zadd(teams.keys.members(team), {f"user{each}": 0 for each in range(start, stop)})
        store = context.store.user(Owner("default", team, is_team=True))
        change = store.change(await store.account())
        change.put_facts(replace(blank, id=f"fact_{each:012x}", text=talk.message(80)) for each in range(TEAM_FACTS))
        await change.commit()
    await context.close()


def contender(ours: Memstrata, name: str, user: str, *, in_teams: bool) -> Contender:
    for fact in FACTS:
        ours.call("/v1/memory/facts", user, {"text": fact})
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": "What next?"}]}
    layers = [each["name"] for each in ours.call("/debug/prompt", user, request)["layers"]]
    assert ("team_memory" in layers) == in_teams
    return Contender(name, [ours.target(user, all_layers=False)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, nargs="+", default=[1_000, 100_000], help="of each team")
    parser.add_argument("--rounds", type=int, default=60, help="conversations of 10 turns, for each row")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(mock_upstream())
        plain = stack.enter_context(memstrata(upstream, "--no-worker", embedder="none"))
        stores = [stack.enter_context(memstrata(upstream, "--no-worker", embedder="none")) for _ in options.members]
        contenders = [Contender("Direct", [Target(upstream)])]
        contenders.append(contender(plain, "In no team, in an app without any", "outsider", in_teams=False))
        for ours, members in zip(stores, options.members, strict=True):
            uvloop.run(add_teams(ours.redis_url, members))
            contenders.append(contender(ours, f"In five teams of {members:,}", "member", in_teams=True))
        contenders.append(contender(stores[-1], "In no team, in an app with teams", "outsider", in_teams=False))
        results = uvloop.run(measure(Case(long=False, stream=False), contenders, options.rounds, seconds=0.5, pause=0))
    print("| The user is | Added median, ms | Times the first row | p99 | Requests a second |\n|---|--:|--:|--:|--:|")
    for each in results[1:]:
        ratio = each.median / results[1].median
        print(
            f"| {each.contender} | {each.median:.2f} | {ratio:.2f} | {each.p99:.2f} | {each.requests_a_second:,.0f} |"
        )


if __name__ == "__main__":
    main()
