"""An app's teams and their members. A team's facts are stored as a user's are."""

import secrets
from collections.abc import Sequence
from typing import Any

from prompt_layers import limits
from prompt_layers.errors import Invalid
from prompt_layers.records import EVERYONE
from prompt_layers.store import codec, keys
from prompt_layers.store.connection import Connection
from prompt_layers.store.script import Argument, Script

_SCRIPT = Script("teams")

Versions = tuple[tuple[str, str], ...]
"""Teams' names, in order, each with a value that changes when its facts do."""


def stamp_of(versions: Versions) -> str:
    """Differs after any change of these teams' facts, or of which teams they are."""
    return keys.digest(16, *(version for _, version in versions)) if versions else ""


class TeamStore:
    def __init__(self, connection: Connection, app: str) -> None:
        self._connection = connection
        self._app = app
        self.keys = keys.TeamKeys(app)

    async def seen_by(self, user: str, *, chat: bool = False) -> Versions:
        """The user's teams, with `everyone` if it was ever written to."""
        found = codec.pairs(await self._run("seen", user, EVERYONE, chat=chat))
        return tuple(sorted((name.decode(), version.decode()) for name, version in found.items()))

    async def names(self) -> list[str]:
        async with self._connection.session() as redis:
            return sorted(name.decode() for name in await redis.hkeys(self.keys.versions))

    async def exists(self, team: str) -> bool:
        async with self._connection.session() as redis:
            return bool(await redis.hexists(self.keys.versions, team))

    async def sizes(self, teams: Sequence[str]) -> list[int]:
        async with self._connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for team in teams:
                pipeline.zcard(self.keys.members(team))
            return list(await pipeline.execute())

    async def members(self, team: str, limit: int, after: str | None) -> list[str]:
        start = "-" if after is None else f"({after}"
        async with self._connection.session() as redis:
            found = await redis.zrangebylex(self.keys.members(team), start, "+", 0, limit)
        return [each.decode() for each in found]

    async def join(self, team: str, user: str) -> None:
        """Creates the team if need be. Raises `Invalid` at a limit."""
        await self._announce()
        most = (limits.TEAMS, limits.TEAM_MEMBERS, limits.TEAMS_OF_A_USER)
        match await self._run("join", user, team, secrets.token_hex(8), *most):
            case b"teams":
                raise Invalid(f"An app may have {limits.TEAMS:,} teams at most.")
            case b"members":
                raise Invalid(f"A team may have {limits.TEAM_MEMBERS:,} members at most.")
            case b"joined":
                raise Invalid(f"A user may be in {limits.TEAMS_OF_A_USER} teams at most.")

    async def leave(self, team: str, user: str) -> bool:
        """False if the user was no member."""
        return bool(await self._run("leave", user, team))

    async def leave_all(self, user: str) -> None:
        await self._run("leave_all", user)

    async def create_everyone(self) -> None:
        await self._announce()
        async with self._connection.session() as redis:
            await redis.hsetnx(self.keys.versions, EVERYONE, secrets.token_hex(8))

    async def authored_in(self, user: str) -> list[str]:
        async with self._connection.session() as redis:
            return sorted(name.decode() for name in await redis.smembers(self.keys.authored(user)))

    async def strike_authored(self, user: str, team: str) -> None:
        async with self._connection.session() as redis:
            await redis.srem(self.keys.authored(user), team)

    async def _announce(self) -> None:
        """Tells every bucket, once, that the app has teams. Until then its users' turns do not look for any."""
        async with self._connection.session() as redis:
            if await redis.exists(self.keys.announced):
                return
            pipeline = redis.pipeline(transaction=False)
            for bucket in range(keys.BUCKETS):
                pipeline.sadd(keys.BucketKeys(bucket).team_apps, keys.app_tag(self._app))
            await pipeline.execute()
            await redis.set(self.keys.announced, 1)

    async def _run(self, action: str, user: str, *arguments: Argument, chat: bool = False) -> Any:
        common = (action, self.keys.prefix, user, self.keys.joined(user))
        async with self._connection.session(chat=chat) as redis:
            return await _SCRIPT(redis, self.keys.versions, (*common, *arguments))
