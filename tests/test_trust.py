"""Interleaved chats, edits, deletions, expiries and jobs, for several users, teams and scopes.

Every statement carries a name that is used nowhere else, so a name found in the wrong place tells its own story. Every
other sentence carries a tag of its own, and shares a name with a statement, so a missing tag tells of a loss.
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
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.conversations.search import search
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.turn import inspecting
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService
from tests.support.chat import Person
from tests.support.teams import Teams
from workers.control import run_insights
from workers.importers.run import import_history

NAME = re.compile(r"zq[a-z]{6}x", re.IGNORECASE)
STATED = re.compile(r"(?:live in|called|work at|like|staying at hotel) (zq[a-z]{6}x)", re.IGNORECASE)
TAG = re.compile(r"kp[a-z]{6}x")
FACTS = ["I live in {}.", "My parrot is called {}.", "I work at {}.", "I like {}."]
MESSAGES = [
    *(f"Remember that {fact}" for fact in FACTS),
    *FACTS,
    "Remember that I am staying at Hotel {} until Friday.",
]
OPENINGS = [[], ["Translate: cat", "chat"], ["Translate: cat", "chat", "Translate: dog", "chien"]]


def names_in(text):
    return {name.lower() for name in NAME.findall(text)}


def stated_in(text):
    return {name.lower() for name in STATED.findall(text)}


@dataclass
class Window:
    """A chat that a client keeps, and resends whole whatever was deleted meanwhile."""

    person: Person
    texts: list[str]
    fields: dict = field(default_factory=dict)
    own_turns: int = 0
    waiting: object = None


class World:
    def __init__(self, seed, context, caller, clock, folder):
        self.random, self.context, self.clock, self.recall = random.Random(seed), context, clock, SearchService(context)
        self.folder = folder
        user = caller.owner.user
        owners = [Owner(f"{user}-app", user), Owner(f"{user}-app", f"{user}1"), Owner(f"{user}-shop", user)]
        base = Person(context, caller)
        self.people = [base.having(owner=owner, scope=scope) for owner in owners for scope in ("", "a", "b")]
        # Most steps fall to one user, so that they get in each other's way.
        self.weights = [6, 4, 2, 1, 1, 1, 1, 1, 1]
        self.homes, self.wordings, self.windows, self.jobs = {}, {}, [], []
        self.deleted, self.forgotten = set(), set()
        """The names that nothing may state any more, and those that nothing may hold at all."""
        self.sentences, self.facts = {}, {}
        """What must still be there: by tag or name, its owner."""
        self.shared_names = {}
        self.done = Counter()
        self.teams = Teams(self)

    def someone(self):
        return self.random.choices(self.people, self.weights)[0]

    def word(self, start):
        return start + "".join(self.random.choices("bcdfghklmnprtvw", k=6)) + "x"

    def fresh(self, person, wording):
        name = self.word("Zq")
        self.homes[name.lower()] = (person.caller.owner, person.caller.scope)
        self.wordings[name.lower()] = wording.removeprefix("Remember that ").format(name)
        return wording.format(name)

    def message(self, person):
        """A statement, and a question that only shares the name of this or an earlier one."""
        statement, tag = self.fresh(person, self.random.choice(MESSAGES)), self.word("kp")
        home = (person.caller.owner, person.caller.scope)
        name = self.random.choice(
            [name for name, at in self.homes.items() if at == home and name not in self.forgotten]
        )
        self.shared_names[tag] = name
        return f"{statement} How far is {name.title()} from {tag}?"

    def expect(self, person, said, reply):
        for each in {*TAG.findall(said + reply), *stated_in(said)} - self.deleted:
            if self.shared_names.get(each) not in self.forgotten:
                self.sentences[each] = person.caller.owner

    def excuse(self, text):
        """The user has taken this text back."""
        for each in (*TAG.findall(text), *stated_in(text)):
            self.sentences.pop(each, None)
            self.facts.pop(each, None)
            self.wordings.pop(each, None)

    async def own_fact(self, person):
        found = [fact for fact in await person.store.facts() if fact.scope == person.caller.scope]
        return self.random.choice(sorted(found, key=lambda fact: fact.text)) if found else None

    async def start_turn(self):
        idle = [window for window in self.windows if not window.waiting]
        if not idle or self.random.random() < 0.4:
            fields = {"conversation_id": self.word("id")} if self.random.random() < 0.3 else {}
            self.windows.append(Window(self.someone(), list(self.random.choice(OPENINGS)), fields))
            idle = self.windows[-1:]
        window = self.random.choice(idle)
        if window.own_turns > 1 and self.random.random() < 0.2:
            self.excuse(" ".join(window.texts[-2:-1] + TAG.findall(window.texts[-1])))
            del window.texts[-2:]
            self.done["edited"] += 1
        window.texts.append(self.message(window.person))
        window.own_turns += 1
        window.waiting = await window.person.open(*window.texts, **window.fields)
        self.check_sight(window.person, window.waiting.prompt.memory)
        if self.random.random() < 0.7:
            await self.finish_turn(window)

    async def finish_turn(self, window=None):
        window = window or next((each for each in self.windows if each.waiting), None)
        if window:
            # The model repeats things from its memory, and from the history.
            seen = sorted(stated_in(window.waiting.prompt.memory + " ".join(window.texts)) & self.wordings.keys())
            echoed = [self.wordings[name] for name in self.random.sample(seen, min(len(seen), 2))]
            to_user = " ".join(echoed).replace("I am", "You are").replace("I ", "You ").replace("My ", "Your ")
            window.texts.append(f"About two miles, says {self.word('kp')}. {to_user}")
            await store_turn(window.waiting, Outcome(window.texts[-1]))
            if not window.fields.pop("deleted", False):
                self.expect(window.person, *window.texts[-2:])
            window.waiting = None

    async def post(self):
        person = self.someone()
        texts = [*self.random.choice(OPENINGS), self.message(person), f"Far, says {self.word('kp')}."]
        await person.post(*texts, created_at=self.clock())
        self.expect(person, *texts[-2:])

    async def export_or_import(self):
        """An export is imported later, when some of it has been deleted or has gone on."""
        person = self.people[0]
        file = self.folder / "export.json"
        if file.exists():
            await import_history(self.context, person.caller, file)
            self.done["imported"] += 1
        file.write_text(await person.export())

    async def add(self):
        person, source = self.someone(), self.random.choice(["user", "system"])
        with contextlib.suppress(FactConflict):
            await person.add(self.fresh(person, self.random.choice(FACTS)), source=source, replace=True)

    async def edit(self):
        if fact := await self.own_fact(person := self.someone()):
            with contextlib.suppress(FactConflict):
                text = self.fresh(person, self.random.choice(FACTS))
                await editing.edit_fact(self.context, person.caller, fact.id, text=text)

    async def retire_or_restore(self):
        if fact := await self.own_fact(person := self.someone()):
            change = editing.retire_fact if fact.status(self.clock()) == "active" else editing.restore_fact
            with contextlib.suppress(FactConflict):
                await change(self.context, person.caller, fact.id)

    async def settled_fact(self, person):
        """With the jobs done, so that the fact's earlier versions are known."""
        await asyncio.gather(*self.jobs)
        fact = await self.own_fact(person)
        versions, known = [fact] if fact else [], await person.store.facts()
        for each in versions:
            earlier = [old for old in known if old.superseded_by == each.id]
            versions += [old for old in earlier if old.source == "inferred" or each.source != "inferred"]
        return fact, versions

    async def delete_fact(self):
        fact, versions = await self.settled_fact(person := self.someone())
        if fact:
            await deleting.delete_fact(self.context, person.caller, fact.id)
            self.note_deleted(versions)

    async def forget_in_chat(self):
        fact, versions = await self.settled_fact(person := self.someone())
        if fact and fact.source != "system":
            assert "Forgotten" in (await person.say(f"Forget that {fact.text}")).prompt.attachment
            self.note_deleted([each for each in versions if each.source != "system"])

    async def forget_topic(self):
        person = self.someone()
        fact, versions = await self.settled_fact(person)
        if fact and fact.scope:
            [name] = names_in(fact.text)
            await deleting.forget(self.context, person.caller, name.title())
            self.note_deleted(versions)
            self.forgotten.add(name)
            self.excuse(" ".join(tag for tag, shared in self.shared_names.items() if shared == name))
            # A message with nothing else in it goes with its reply.
            for window in self.windows:
                for said, reply in zip(window.texts[::2], [*window.texts[1::2], ""], strict=False):
                    if name in names_in(said) and stated_in(said) <= self.deleted:
                        self.excuse(" ".join(TAG.findall(reply)))
                        if not reply:
                            window.fields["deleted"] = True

    async def delete_conversation(self):
        person = self.someone()
        if listed := await person.store.listed([person.caller.scope], 100):
            name = self.random.choice(listed).id
            _, messages = await transcripts.get_conversation(self.context, person.caller, name)
            await deleting.delete_conversation(self.context, person.caller, name)
            self.excuse(
                " ".join(each.text if each.role == "user" else " ".join(TAG.findall(each.text)) for each in messages)
            )
            for window in self.windows:
                if window.waiting and window.waiting.conversation_id == name:
                    window.fields["deleted"] = True
                    self.excuse(window.texts[-1])
            self.done["deleted"] += 1

    def note_deleted(self, gone):
        text = " ".join(fact.text for fact in gone)
        self.deleted |= names_in(text)
        for name in names_in(text):
            self.sentences.pop(name, None)
            self.facts.pop(name, None)
        self.done["deleted"] += 1

    async def wait(self):
        self.clock.advance(days=self.random.choice([0.01, 0.1, 4]))

    async def start_jobs(self):
        """They run on while later steps are taken."""
        self.jobs.append(asyncio.create_task(run_insights(self.context, self.someone().caller.owner, force=True)))
        for _ in range(self.random.randrange(30)):
            await asyncio.sleep(0)

    def check_sight(self, person, text):
        self.teams.check_sight(person, text)
        assert not stated_in(text) & self.deleted and not names_in(text) & self.forgotten, "it came back"
        for name in names_in(text):
            owner, scope = self.homes[name]
            assert owner == person.caller.owner and scope in person.caller.scopes, f"{name} crossed over"
            self.done["seen"] += 1

    async def check_losses(self, person):
        owner = person.caller.owner
        stored = await person.store.all_conversations()
        turns = [turn async for _, turns, _ in person.store.contents(stored) for turn in turns]
        said = " ".join(each.text for turn in turns for each in turn.messages if each.role == "user")
        replies = " ".join(each.text for turn in turns for each in turn.messages if each.role == "assistant")
        expected = {each for each, whose in self.sentences.items() if whose == owner}
        assert not expected - {*TAG.findall(said + replies), *stated_in(said)}, "a sentence was lost"
        held = names_in(" ".join(fact.text for fact in await person.store.facts()))
        assert not {name for name, whose in self.facts.items() if whose == owner} - held, "a fact was lost"
        self.facts |= dict.fromkeys(held & self.wordings.keys() - self.deleted, owner)
        self.done["kept"] += len(expected)

    async def check(self, person):
        raw = await person.raw()
        assert not stated_in(raw) & self.deleted and not names_in(raw) & self.forgotten
        assert {self.homes[name][0] for name in names_in(raw)} <= {person.caller.owner}
        active = [fact for fact in await person.store.facts() if fact.status(self.clock()) == "active" and fact.key]
        assert len({(fact.scope, fact.key) for fact in active}) == len(active)
        hits = await search(self.recall, person.caller, "how far, miles, parrot", limit=50)
        records = await inspecting.list_requests(self.context, person.caller)
        seen = [await person.prompt(), await person.facts(), await person.transcripts(), hits, records]
        self.check_sight(person, repr(seen))
        past = [await inspecting.get_request(self.context, person.caller, each.id) for each in records.items[:3]]
        self.teams.check_sight(person, repr([past, await search(self.recall, person.caller, "project has begun")]))
        self.teams.check_sight(person, await person.export(), all_scopes=True)
        assert "has begun" not in raw, "a member holds a copy of a team's fact"
        await self.check_losses(person)


@pytest.mark.parametrize("seed", range(4))
async def test_what_was_deleted_stays_gone_all_else_stays_and_nothing_crosses_over(
    context, caller, clock, tmp_path, seed
):
    world = World(seed, context, caller, clock, tmp_path)
    steps = {
        world.start_turn: 12,
        world.finish_turn: 2,
        world.post: 1,
        world.export_or_import: 1,
        world.add: 1,
        world.edit: 1,
        world.retire_or_restore: 1,
        world.delete_fact: 1.5,
        world.forget_in_chat: 1,
        world.forget_topic: 1,
        world.delete_conversation: 1,
        world.wait: 1,
        world.start_jobs: 3,
        world.teams.join_or_leave: 3,
        world.teams.add: 4,
        world.teams.change: 1.5,
        world.teams.delete: 0.3,
    }
    for step in world.random.choices(list(steps), list(steps.values()), k=180):
        await step()
        await world.check(world.someone())
    await asyncio.gather(*world.jobs)
    for person in world.people:
        await run_insights(context, person.caller.owner, force=True)
        await world.check(person)
    assert world.done["deleted"] >= 3 and world.done["seen"] >= 100 and world.done["kept"] >= 1_000
    assert world.done["shared"] >= 30
