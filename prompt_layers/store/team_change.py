"""One atomic, guarded write to a team's facts."""

import secrets
from collections.abc import Iterable

from prompt_layers.records import Account, Fact
from prompt_layers.store import keys
from prompt_layers.store.change import Change
from prompt_layers.store.connection import Connection


class TeamChange(Change):
    """It gives the team a new version, by which members' turns learn of it. It fails if the team was deleted."""

    def __init__(self, connection: Connection, team: keys.UserKeys, account: Account, now: float) -> None:
        super().__init__(connection, team, account, now)
        self._teams = keys.TeamKeys(account.owner.app)
        self._name = account.owner.user
        self._guards["expect_found", "HGET", self._teams.versions, self._name] = None
        self._erases = False

    async def commit(self, *, chat: bool = False) -> None:
        if self._revises and not self._erases:
            self.step("HSET", self._teams.versions, self._name, secrets.token_hex(8))
        await super().commit(chat=chat)

    def register(self, since: float | None = None) -> None:
        """A team is not listed among the users, so no job runs for it."""
        self.step("HSETNX", self._keys.account, "created_at", self._now)
        if self._account.switches.allow_sensitive:
            self.note_sensitive()

    def expect_member(self, user: str) -> None:
        self._guards["expect_found", "ZSCORE", self._teams.members(self._name), user] = None

    def put_facts(self, facts: Iterable[Fact], removed: Iterable[str] = (), *, copied: bool = False) -> None:
        facts = list(facts)
        for author in {fact.author for fact in facts if fact.author}:
            self.step("SADD", self._teams.authored(author), self._name)
        self._put("facts", facts, removed)

    def erase(self) -> None:
        super().erase()
        self._erases = True
        self.step("HDEL", self._teams.versions, self._name)
        self.step("UNLINK", self._teams.members(self._name))
