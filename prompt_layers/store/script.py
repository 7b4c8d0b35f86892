"""Lua scripts, kept as files in `lua/`."""

from collections.abc import Awaitable, Callable, Sequence
from hashlib import sha1
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

from prompt_layers.store.line import Argument, Line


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

    def send(self, line: Line, key: str, arguments: Sequence[Argument]) -> Callable[[], Awaitable[Any]] | None:
        """Asks now, and gives what awaits the answer later. None if the line is not connected."""
        if not (sent := line.send(("EVALSHA", self._sha, 1, key, *arguments))):
            return None

        async def answer() -> Any:
            try:
                return await sent()
            except NoScriptError:
                return await line.execute_command("EVAL", self._source, 1, key, *arguments)

        return answer
