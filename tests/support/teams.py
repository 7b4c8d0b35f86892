"""The teams' part of the stateful test: steps that change teams, and the check of who sees their facts."""

import contextlib
import re
from dataclasses import replace

from prompt_layers.errors import FactConflict, Forbidden, NotFound
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.teams import members
from prompt_layers.operations.teams.access import for_team
from tests.support.chat import Person

NAME = re.compile(r"tm[a-z]{6}x", re.IGNORECASE)


def names_in(text):
    return {name.lower() for name in NAME.findall(text)}


class Teams:
    def __init__(self, world):
        self.world, self.context, self.random = world, world.context, world.random
        self.members = set()
        """Pairs of a team and a user's `Owner`."""
        self.homes = {}
        """For the name in each fact that was not deleted: its app, team and scope."""

    def pick(self):
        return self.world.someone(), self.random.choice(["board", "board", "sales", "everyone"])

    def is_member(self, owner, team):
        return team == "everyone" or (team, owner) in self.members

    async def join_or_leave(self):
        person, team = self.pick()
        owner = person.caller.owner
        if team == "everyone":
            return
        change = members.remove_member if self.is_member(owner, team) else members.add_member
        await change(self.context, person.caller, team, owner.user)
        self.members ^= {(team, owner)}

    async def acting(self, person, team):
        """With the user's own rights, except on `everyone`. None for a user who is no member."""
        caller = person.caller if team == "everyone" else replace(person.caller, authority="user")
        try:
            actor = Person(self.context, await for_team(self.context, caller, team, writes=True))
        except NotFound:
            actor = None
        assert bool(actor) == self.is_member(caller.owner, team)
        return actor

    async def add(self):
        person, team = self.pick()
        if actor := await self.acting(person, team):
            name = self.world.word("Tm")
            await actor.add(f"Project {name} has begun.")
            self.homes[name.lower()] = (person.caller.owner.app, team, person.caller.scope)

    async def change(self):
        actor = await self.acting(*self.pick())
        if actor and (fact := await self.world.own_fact(actor)):
            change = self.random.choice([editing.retire_fact, editing.restore_fact, deleting.delete_fact])
            with contextlib.suppress(FactConflict, Forbidden):
                await change(self.context, actor.caller, fact.id)
                assert actor.caller.trusted or fact.author == actor.caller.member
                if change is deleting.delete_fact:
                    del self.homes[names_in(fact.text).pop()]

    async def delete(self):
        person, team = self.pick()
        app = person.caller.owner.app
        with contextlib.suppress(NotFound):
            await erasing.erase_team(self.context, person.caller, team)
        self.members = {(name, owner) for name, owner in self.members if (owner.app, name) != (app, team)}
        self.homes = {name: home for name, home in self.homes.items() if home[:2] != (app, team)}

    def check_sight(self, person, text, *, all_scopes=False):
        owner = person.caller.owner
        for name in names_in(text):
            assert name in self.homes, f"{name} came back"
            app, team, scope = self.homes[name]
            assert app == owner.app and self.is_member(owner, team), f"{name} reached someone who is no member"
            assert all_scopes or scope in person.caller.scopes, f"{name} crossed over"
            self.world.done["shared"] += 1
