"""Lua scripts, kept as files in `lua/`."""

from collections.abc import Sequence
from hashlib import sha1
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

Argument = str | bytes | int | float


class Script:
    def __init__(self, name: str) -> None:
        self._source = (Path(__file__).parent / "lua" / f"{name}.lua").read_text(encoding="utf-8")
        self._sha = sha1(self._source.encode(), usedforsecurity=False).hexdigest()

    async def __call__(self, redis: Any, key: str, arguments: Sequence[Argument]) -> Any:
        """`key` picks the cluster slot; every key that the script touches must carry the same hash tag."""
        try:
            return await redis.execute_command("EVALSHA", self._sha, 1, key, *arguments)
        except NoScriptError:
            return await redis.execute_command("EVAL", self._source, 1, key, *arguments)
