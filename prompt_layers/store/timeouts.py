"""How long to wait for Redis. Only its silence counts, not time that this process spent on other work."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

CHAT_SECONDS = 0.75
"""How long a chat turn waits for a silent Redis before it goes on without memory."""
LONGEST_SECONDS = 10.0
_LATE_SECONDS = 0.05
_GRACE_SECONDS = 0.1

in_chat = ContextVar("in_chat", default=False)


@contextmanager
def chat_timeouts(enabled: bool = True) -> Iterator[None]:
    """Every read in this block waits only as long as chat may, whichever operation makes it."""
    token = in_chat.set(enabled)
    try:
        yield
    finally:
        in_chat.reset(token)


class SilenceTimer:
    def __init__(self) -> None:
        self.answered_at = 0.0
        """When Redis last answered anyone in this process, by the event loop's clock."""

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Raises `TimeoutError` once Redis has answered nobody for `seconds`, and after LONGEST_SECONDS in any case."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        timer: asyncio.TimerHandle

        def check(planned: float) -> None:
            nonlocal timer
            now = loop.time()
            deadline = self.answered_at + seconds
            if now - planned > _LATE_SECONDS:
                # The event loop was held up, so an answer may be lying unread, or a question unsent.
                deadline = max(deadline, now + _GRACE_SECONDS)
            deadline = min(deadline, began + LONGEST_SECONDS)
            if deadline > now:
                timer = loop.call_at(deadline, check, deadline)
            else:
                timeout.reschedule(now)

        async with asyncio.timeout(None) as timeout:
            timer = loop.call_at(began + seconds, check, began + seconds)
            try:
                yield
            finally:
                timer.cancel()
