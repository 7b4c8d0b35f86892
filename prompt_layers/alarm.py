"""One timer for a deadline that keeps moving. A new timer for each wait costs more than the wait's other work."""

import asyncio
import math
from collections.abc import Callable


class Alarm:
    """It may ring before the deadline that holds by then, so `ring` looks at the time, and sets it again."""

    def __init__(self, ring: Callable[[float], None]) -> None:
        """`ring` is given the time that the alarm was set for, by the event loop's clock."""
        self._ring = ring
        self._at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def ring_by(self, when: float) -> None:
        if when < self._at:
            self.stop()
            self._at, self._timer = when, asyncio.get_running_loop().call_at(when, self._go_off, when)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._at, self._timer = math.inf, None

    def _go_off(self, planned: float) -> None:
        self._at, self._timer = math.inf, None
        self._ring(planned)
