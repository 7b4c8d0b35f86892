"""How far each user's requests, in all processes, are ahead of the rate that is allowed."""

import math

from prompt_layers.records import Owner
from prompt_layers.store.connection import Connection
from prompt_layers.store.keys import uid_of
from prompt_layers.store.script import Script

_KEY = "memstrata:request_debt:"
_ADD = Script("request_debt")


async def add_debt(connection: Connection, owner: Owner, seconds: float) -> float:
    """Returns the user's whole debt, in seconds."""
    async with connection.session(chat=True) as redis:
        milliseconds: int = await _ADD(redis, _KEY + uid_of(owner), [math.ceil(seconds * 1000)])
    return milliseconds / 1000
