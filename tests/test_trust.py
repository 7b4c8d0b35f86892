"""Interleaved chats, edits, deletions, expiries and jobs, for several users and scopes.

Every statement carries a name that is used nowhere else, so a name found in the wrong place tells its own story.
"""

import asyncio
import contextlib
import random
import re
from collections import Counter
from dataclasses import dataclass, field

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import FactConflict
from prompt_layers.operations import debug, facts, forgetting
from prompt_layers.operations.search import search
from prompt_layers.recall.service import Recall
from prompt_layers.records import Owner
from tests.support.chat import Person, finish
from workers.control import run_insights

NAME = re.compile(r"zq[a-z]{6}x", re.IGNORECASE)
FACTS = ["I live in {}.", "My parrot is called {}.", "I work at {}.", "I like {}."]
MESSAGES = [
    *(f"Remember that {fact}" for fact in FACTS),
    *(f"{fact} Any tips for the weekend?" for fact in FACTS),
    "Remember that I am staying at Hotel {} until Friday.",
    "What is the history of {}?",
]


def names_in(text):
    return {name.lower() for name in NAME.findall(text)}


@dataclass
class Window:
    """A chat that a client keeps, and resends whole whatever was deleted meanwhile."""

    person: Person
    texts: list[str] = field(default_factory=list)
    waiting: object = None


class World:
    def __init__(self, seed, core, caller, clock):
        self.random, self.core, self.clock, self.recall = random.Random(seed), core, clock, Recall(core)
        user = caller.owner.user
        owners = [Owner("default", user), Owner("default", f"{user}1"), Owner("shop", user)]
        base = Person(core, caller)
        self.people = [base.having(owner=owner, scope=scope) for owner in owners for scope in ("", "a", "b")]
        # Most steps fall to one user, so that they get in each other's way.
        self.weights = [6, 4, 2, 1, 1, 1, 1, 1, 1]
        self.homes, self.deleted, self.windows, self.jobs = {}, set(), [], []
        self.done = Counter()

    def someone(self):
        return self.random.choices(self.people, self.weights)[0]

    def fresh(self, person, wording):
        name = "Zq" + "".join(self.random.choices("bcdfghklmnprtvw", k=6)) + "x"
        self.homes[name.lower()] = (person.caller.owner, person.caller.scope)
        return wording.format(name)

    async def own_fact(self, person):
        found = [fact for fact in await person.store.facts() if fact.scope == person.caller.scope]
        return self.random.choice(sorted(found, key=lambda fact: fact.text)) if found else None

    async def start_turn(self):
        idle = [window for window in self.windows if not window.waiting]
        if not idle or self.random.random() < 0.4:
            self.windows.append(Window(self.someone()))
            idle = self.windows[-1:]
        window = self.random.choice(idle)
        if len(window.texts) > 2 and self.random.random() < 0.2:
            del window.texts[-2:]
        window.texts.append(self.fresh(window.person, self.random.choice(MESSAGES)))
        window.waiting = await window.person.open(*window.texts)
        self.check_sight(window.person, window.waiting.prompt.memory)
        if self.random.random() < 0.7:
            await self.finish_turn(window)

    async def finish_turn(self, window=None):
        window = window or next((each for each in self.windows if each.waiting), None)
        if window:
            # The model repeats things from its memory, and from the message.
            seen = sorted(NAME.findall(window.waiting.prompt.memory))
            echoed = [*self.random.sample(seen, min(len(seen), 2)), *NAME.findall(window.texts[-1])]
            window.texts.append("Noted. " + " ".join(f"Think of {name}." for name in echoed))
            await finish(window.waiting, Outcome(window.texts[-1]))
            window.waiting = None

    async def add(self):
        person, source = self.someone(), self.random.choice(["user", "system"])
        with contextlib.suppress(FactConflict):
            await person.add(self.fresh(person, self.random.choice(FACTS)), source=source, replace=True)

    async def edit(self):
        if fact := await self.own_fact(person := self.someone()):
            with contextlib.suppress(FactConflict):
                text = self.fresh(person, self.random.choice(FACTS))
                await facts.edit_fact(self.core, person.caller, fact.id, text=text)

    async def delete_fact(self):
        if fact := await self.own_fact(person := self.someone()):
            await forgetting.delete_fact(self.core, person.caller, fact.id)
            self.note_deleted(fact.text)

    async def forget_in_chat(self):
        fact = await self.own_fact(person := self.someone())
        if fact and fact.source != "system":
            turn = await person.say(f"Forget that {fact.text}")
            if "Forgotten" in turn.prompt.attachment:
                self.note_deleted(fact.text)

    async def delete_conversation(self):
        person = self.someone()
        if listed := await person.store.listed([person.caller.scope], 100):
            report = await forgetting.delete_conversation(self.core, person.caller, self.random.choice(listed).id)
            self.note_deleted(" ".join(fact.text for fact in report.facts if fact.source == "user"))

    def note_deleted(self, text):
        self.deleted |= names_in(text)
        self.done["deleted"] += 1

    async def wait(self):
        self.clock.advance(days=self.random.choice([0.01, 0.1, 4]))

    async def start_jobs(self):
        """They run on while later steps are taken."""
        self.jobs.append(asyncio.create_task(run_insights(self.core, self.someone().caller.owner, force=True)))
        for _ in range(self.random.randrange(30)):
            await asyncio.sleep(0)

    def check_sight(self, person, text):
        for name in names_in(text):
            owner, scope = self.homes[name]
            assert name not in self.deleted, f"{name} came back"
            assert owner == person.caller.owner and scope in person.caller.scopes, f"{name} crossed over"
            self.done["seen"] += 1

    async def check(self, person):
        held = names_in(await person.raw())
        assert not held & self.deleted
        assert {self.homes[name][0] for name in held} <= {person.caller.owner}
        active = [fact for fact in await person.store.facts() if fact.status(self.clock()) == "active" and fact.key]
        assert len({(fact.scope, fact.key) for fact in active}) == len(active)
        hits = await search(self.recall, person.caller, "think of the history, weekend tips", limit=50)
        trails = await debug.list_requests(self.core, person.caller)
        self.check_sight(
            person, repr([await person.prompt(), await person.facts(), await person.transcripts(), hits, trails])
        )


@pytest.mark.parametrize("seed", range(3))
async def test_nothing_deleted_returns_nothing_crosses_over_and_no_key_has_two_facts(core, caller, clock, seed):
    world = World(seed, core, caller, clock)
    steps = {
        world.start_turn: 10,
        world.finish_turn: 2,
        world.add: 1,
        world.edit: 1,
        world.delete_fact: 1.5,
        world.forget_in_chat: 1,
        world.delete_conversation: 1,
        world.wait: 1,
        world.start_jobs: 3,
    }
    for step in world.random.choices(list(steps), list(steps.values()), k=120):
        await step()
        await world.check(world.someone())
    await asyncio.gather(*world.jobs)
    for person in world.people:
        await run_insights(core, person.caller.owner, force=True)
        await world.check(person)
    assert world.done["deleted"] >= 3 and world.done["seen"] >= 100
