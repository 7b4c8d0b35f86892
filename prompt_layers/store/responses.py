"""Which ids of the Responses API are a user's, and where each left off. No text is kept here."""

from dataclasses import dataclass

import msgspec

from prompt_layers import limits
from prompt_layers.store.script import Script
from prompt_layers.store.user import UserStore

_NOTE = Script("link")


@dataclass(frozen=True, slots=True)
class Link:
    upstream_id: str | None
    """None if the upstream did not keep it. After hidden tool rounds it is not the id that the client saw."""
    scope: str
    model: str
    conversation_id: str | None = None
    position: int = 0
    """The turns that the conversation had after it."""
    own_instructions: tuple[int, int] | None = None
    """Where the client's instructions stand among the layers."""
    hidden_tools: tuple[str, ...] = ()
    unanswered: tuple[str, ...] = ()
    """Ids of memory calls that the upstream still expects results for."""
    open_calls: tuple[tuple[str, str], ...] = ()
    """The id and name of each call that the client is to answer."""


_link = msgspec.json.Decoder(Link).decode


async def put_link(user: UserStore, response_id: str, link: Link, now: float) -> None:
    arguments = (user.keys.named("response_ages"), response_id, msgspec.json.encode(link), now)
    async with user.connection.session(chat=True) as redis:
        await _NOTE(
            redis, user.keys.named("responses"), (*arguments, limits.RESPONSE_DAYS * 86_400, limits.RESPONSE_IDS)
        )


async def get_link(user: UserStore, response_id: str) -> Link | None:
    async with user.connection.session(chat=True) as redis:
        found = await redis.hget(user.keys.named("responses"), response_id)
    return _link(found) if found else None


async def remove_link(user: UserStore, response_id: str) -> None:
    async with user.connection.session() as redis:
        await redis.hdel(user.keys.named("responses"), response_id)
        await redis.zrem(user.keys.named("response_ages"), response_id)
