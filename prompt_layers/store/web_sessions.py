"""What lets a browser in without a key: sessions and links. Like keys, they are kept under their hash."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.connection import Connection


@dataclass(frozen=True, slots=True)
class WebSession:
    expires_at: float
    issuer: str | None
    """Names the key that it was made with, and that it does not outlive. None from the command line."""
    owner: Owner | None = None
    """The one user that a link acts as. A session acts as its issuer."""
    scope: str = ""


_decode = msgspec.json.Decoder(WebSession).decode


async def put_session(store: Connection, hashed: str, session: WebSession, now: float) -> None:
    async with store.session() as redis:
        await redis.set(keys.SESSION + hashed, msgspec.json.encode(session), ex=round(session.expires_at - now))


async def get_session(store: Connection, hashed: str) -> WebSession | None:
    async with store.session() as redis:
        found = await redis.get(keys.SESSION + hashed)
    return _decode(found) if found else None


async def remove_session(store: Connection, hashed: str) -> None:
    async with store.session() as redis:
        await redis.delete(keys.SESSION + hashed)


async def put_link(store: Connection, uid: str, hashed: str, link: WebSession, now: float) -> None:
    name = _links(uid)
    async with store.session() as redis:
        ends = {field: _decode(each).expires_at for field, each in (await redis.hgetall(name)).items()}
        pipeline = redis.pipeline(transaction=False).hset(name, hashed, msgspec.json.encode(link))
        if expired := [field for field, end in ends.items() if end <= now]:
            pipeline.hdel(name, *expired)
        await pipeline.expire(name, round(max([link.expires_at, *ends.values()]) - now) + 1).execute()


async def get_link(store: Connection, uid: str, hashed: str) -> WebSession | None:
    async with store.session() as redis:
        found = await redis.hget(_links(uid), hashed)
    return _decode(found) if found else None


async def get_links(store: Connection, uid: str) -> dict[bytes, WebSession]:
    async with store.session() as redis:
        found = await redis.hgetall(_links(uid))
    return {hashed: _decode(each) for hashed, each in found.items()}


async def remove_links(store: Connection, uid: str, hashes: Collection[bytes]) -> None:
    if hashes:
        async with store.session() as redis:
            await redis.hdel(_links(uid), *hashes)


def _links(uid: str) -> str:
    return keys.UserKeys(uid).named("links")
