"""What users can be looked up by."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from prompt_layers.store.connection import Connection
from prompt_layers.store.keys import UserKeys

_BATCH = 500


class Entry(NamedTuple):
    uid: str
    app: str
    user: str
    name: str
    email: str


async def read_directory(connection: Connection, uids: Sequence[str]) -> AsyncIterator[Entry]:
    """In the order given, without those who have been erased."""
    for start in range(0, len(uids), _BATCH):
        batch = uids[start : start + _BATCH]
        async with connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for uid in batch:
                pipeline.hmget(UserKeys(uid).account, ["app", "user", "name", "email"])
            rows = await pipeline.execute()
        for uid, row in zip(batch, rows, strict=True):
            entry = Entry(uid, *[(value or b"").decode() for value in row])
            if entry.user:
                yield entry
