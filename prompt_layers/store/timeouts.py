"""How long to wait for Redis. Only its silence counts, not time that this process spent on other work."""

import asyncio

from prompt_layers.alarm import Alarm
from prompt_layers.cutoff import Cutoff

LONGEST_SECONDS = 10.0
_LATE_SECONDS = 0.05
_GRACE_SECONDS = 0.1
_BETWEEN_LOOKS = 0.01


class Patience:
    """Cuts a wait short after its `seconds` in which Redis answered nobody, and after LONGEST_SECONDS in any case."""

    def __init__(self) -> None:
        self.answered_at = 0.0
        """When Redis last answered anyone in this process, by the event loop's clock."""
        self._waits: dict[Cutoff, tuple[float, float]] = {}
        self._alarm = Alarm(self._look)

    def begin(self, seconds: float) -> Cutoff:
        wait, now = Cutoff(), asyncio.get_running_loop().time()
        self._waits[wait] = now, seconds
        self._alarm.ring_by(now + seconds)
        return wait

    def ran_out(self, wait: Cutoff, error: BaseException | None) -> bool:
        """Ends the wait. True if `error` is only the cancellation that cut it short."""
        self._waits.pop(wait, None)
        return wait.caused(error)

    def _look(self, planned: float) -> None:
        loop = asyncio.get_running_loop()
        now = loop.time()
        # If the loop was held up, an answer may be lying unread, or a question unsent.
        grace = now + _GRACE_SECONDS if now - planned > _LATE_SECONDS else 0
        for wait, (began, seconds) in list(self._waits.items()):
            until = min(max(began + seconds, self.answered_at + seconds, grace), began + LONGEST_SECONDS)
            if now < until:
                self._alarm.ring_by(max(until, now + _BETWEEN_LOOKS))
            else:
                # One round later, so that an answer which has arrived is read first.
                loop.call_soon(self._cut, wait)

    def _cut(self, wait: Cutoff) -> None:
        if self._waits.pop(wait, None):
            wait.cut()
