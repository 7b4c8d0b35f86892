"""A store as text that a person can review: one JSON line for each field, member or item."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path

from redis import Redis


def write(client: Redis, file: Path, made_at: float) -> None:
    """Times to live are left out, so nothing expires under a test."""
    rows = (row for key in sorted(client.keys("m[es]*")) for row in _commands(client, key))
    lines = [{"made_at": made_at}, *([_shown(part) for part in row] for row in rows)]
    file.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding="utf-8")


def load(client: Redis, file: Path) -> float:
    """Returns when the dump was made."""
    head, *rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    for row in rows:
        client.execute_command(*(base64.b64decode(part["base64"]) if isinstance(part, dict) else part for part in row))
    return head["made_at"]


def _commands(client: Redis, key: bytes) -> Iterator[tuple]:
    match client.type(key):
        case b"hash":
            yield from (("HSET", key, *field) for field in sorted(client.hgetall(key).items()))
        case b"list":
            yield from (("RPUSH", key, item) for item in client.lrange(key, 0, -1))
        case b"set":
            yield from (("SADD", key, member) for member in sorted(client.smembers(key)))
        case b"zset":
            yield from (("ZADD", key, score, member) for member, score in client.zrange(key, 0, -1, withscores=True))
        case _:
            yield "SET", key, client.get(key)


def _shown(part: object) -> object:
    if not isinstance(part, bytes):
        return part
    text = part.decode(errors="surrogateescape")
    return text if text.isprintable() else {"base64": base64.b64encode(part).decode()}
