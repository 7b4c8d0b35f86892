"""The limit on a user's requests: a leaky bucket that holds a minute's worth.

Each process decides alone, and tells Redis in the background, from which it learns of the others' requests.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from prompt_layers.errors import RateLimited, StoreUnavailable
from prompt_layers.records import Owner
from prompt_layers.store.connection import Connection
from prompt_layers.store.request_debt import add_debt

_MINUTE = 60
_REPORT_SECONDS = 0.6
"""Less debt than this, a hundredth of the limit, is not worth a trip to Redis."""
_REFUSAL_SECONDS = 0.01
"""Between a user's refusals. Answered at once, a client that retries in a loop would keep the process busy."""
_LONGEST_HOLD = 2.0


@dataclass(slots=True)
class _Bucket:
    empty_at: float = 0
    """When the user's requests so far are paid off."""
    unreported: float = 0
    """Seconds of debt that Redis has not been told of."""
    refused_at: float = 0
    """When the latest refusal is answered."""


class RateLimit:
    def __init__(self, store: Connection, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._per_minute = per_minute
        self._clock = clock
        self._buckets: dict[Owner, _Bucket] = {}
        self._reports: dict[Owner, asyncio.Task[None]] = {}
        self._pruned_at = clock()

    async def admit(self, owner: Owner) -> None:
        """Counts a request, or raises `RateLimited`. One that is admitted never waits."""
        if not self._per_minute or self._store.is_down:
            return
        now = self._clock()
        if now - self._pruned_at > _MINUTE:
            self._prune(now)
        bucket = self._buckets.setdefault(owner, _Bucket())
        cost = _MINUTE / self._per_minute
        debt = max(bucket.empty_at - now, 0) + cost
        if debt > _MINUTE:
            bucket.refused_at = min(max(bucket.refused_at + _REFUSAL_SECONDS, now), now + _LONGEST_HOLD)
            await asyncio.sleep(bucket.refused_at - now)
            seconds = math.ceil(debt - _MINUTE)
            message = f"This user is past the limit of {self._per_minute:,} requests a minute. Retry in {seconds} s."
            raise RateLimited(message, seconds)
        bucket.empty_at = now + debt
        bucket.unreported += cost
        if bucket.unreported >= _REPORT_SECONDS and owner not in self._reports:
            self._reports[owner] = asyncio.create_task(self._report(owner, bucket))

    async def close(self) -> None:
        await asyncio.gather(*self._reports.values())

    async def _report(self, owner: Owner, bucket: _Bucket) -> None:
        try:
            while bucket.unreported >= _REPORT_SECONDS:
                seconds = bucket.unreported
                bucket.unreported = 0
                debt = await add_debt(self._store, owner, seconds)
                bucket.empty_at = self._clock() + debt + bucket.unreported
        except StoreUnavailable:
            pass
        finally:
            del self._reports[owner]

    def _prune(self, now: float) -> None:
        self._buckets = {owner: bucket for owner, bucket in self._buckets.items() if bucket.empty_at > now}
        self._pruned_at = now
