"""How long to wait for Redis. Only its silence counts, not time that this process spent on other work."""

import asyncio
from types import TracebackType

LONGEST_SECONDS = 10.0
_LATE_SECONDS = 0.05
_GRACE_SECONDS = 0.1


class Pulse:
    """When Redis last answered anyone in this process, by the event loop's clock."""

    at = 0.0


class Patience:
    """Raises TimeoutError after `seconds` in which Redis answered nobody, and after LONGEST_SECONDS in any case."""

    __slots__ = ("_began", "_loop", "_pulse", "_scope", "_seconds", "_timer")

    def __init__(self, seconds: float, pulse: Pulse) -> None:
        self._seconds, self._pulse = seconds, pulse

    async def __aenter__(self) -> None:
        self._loop, self._scope = asyncio.get_running_loop(), asyncio.timeout(None)
        await self._scope.__aenter__()
        self._began = self._loop.time()
        self._look_at(self._began + self._seconds)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._scope.__aexit__(kind, error, trace)

    def _look_at(self, when: float) -> None:
        self._timer = self._loop.call_at(when, self._look, when)

    def _look(self, planned: float) -> None:
        now = self._loop.time()
        until = self._pulse.at + self._seconds
        if now - planned > _LATE_SECONDS:
            # The loop was held up, so the answer may be lying unread, or the question unsent.
            until = max(until, now + _GRACE_SECONDS)
        if now < until and now < self._began + LONGEST_SECONDS:
            self._look_at(until)
        else:
            self._scope.reschedule(0)
