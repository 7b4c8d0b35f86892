"""A backup: a Redis journal just after a rewrite, which is the commands that make each key, and a closing mark."""

from collections.abc import Iterator
from typing import BinaryIO

import hiredis

from prompt_layers.errors import Invalid, NewerFormat
from prompt_layers.store import keys
from prompt_layers.store.connection import FORMAT, READABLE_FORMATS
from prompt_layers.store.store import Store

_END = [b"ECHO", b"end of a Memstrata backup"]
END = b"*2\r\n" + b"".join(b"$%d\r\n%b\r\n" % (len(part), part) for part in _END)
"""Without it, a file that was cut between two commands would pass for a whole one."""

OUR_KEYS = (b"memstrata:", b"ms:{")
"""Not RQ's: its jobs only deliver work that is marked as due in the store."""
_MAKERS = {b"SET", b"RPUSH", b"SADD", b"ZADD", b"HMSET", b"HSET", b"PEXPIREAT"}
_BATCH_BYTES = 2**20


async def restore(store: Store, file: BinaryIO) -> None:
    """Into a store without users or keys, single or cluster. The file is checked before anything is written."""
    for command in _commands(file):
        if command[1] == keys.STORE.encode():
            version = dict(zip(command[2::2], command[3::2], strict=False)).get(b"format", b"").decode(errors="replace")
            if version not in READABLE_FORMATS:
                raise NewerFormat(f"The backup has format {version}, and this release reads format {FORMAT}.")
    if await store.uids() or await store.all_keys() or await store.has_teams():
        raise Invalid("The store already holds users or keys. Restore into an empty one.")
    batch: list[list[bytes]] = []
    size = 0
    last_key = b""
    for command in _commands(file):
        # Not the header: whoever finds it missing makes a new one, with a new secret.
        if command[1] not in (last_key, keys.STORE.encode()):
            last_key = command[1]
            batch.append([b"DEL", last_key])
        batch.append(command)
        size += sum(map(len, command))
        if size > _BATCH_BYTES:
            await _send(store, batch)
            batch = []
            size = 0
    await _send(store, batch)


async def _send(store: Store, batch: list[list[bytes]]) -> None:
    async with store.session() as redis:
        pipeline = redis.pipeline(transaction=False)
        for name, *arguments in batch:
            pipeline.execute_command(name.decode(), *arguments)
        await pipeline.execute()


def _commands(file: BinaryIO) -> Iterator[list[bytes]]:
    damaged = Invalid(f"{file.name} is not a whole backup made by `memstrata backup`.")
    file.seek(max(0, file.seek(0, 2) - len(END)))
    if file.read() != END:
        raise damaged
    file.seek(0)
    reader = hiredis.Reader()
    command = None
    try:
        while block := file.read(_BATCH_BYTES):
            reader.feed(block)
            while (parsed := reader.gets()) is not False:
                command = parsed
                if not (isinstance(command, list) and len(command) > 1 and all(type(c) is bytes for c in command)):
                    raise damaged
                if command[1].startswith(OUR_KEYS):
                    if command[0] not in _MAKERS:
                        raise damaged
                    yield command
    except hiredis.ProtocolError:
        raise damaged from None
    if command != _END:
        raise damaged
