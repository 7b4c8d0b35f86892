"""Remembers how much of memory each kind of request can carry."""

import time
from collections.abc import Callable

from cachetools import TTLCache

from prompt_layers.records import Owner
from prompt_layers.store.step_downs import Step

_MOST = 10_000
_SHARED_SECONDS = 3_600
_PERSONAL_SECONDS = 600
_PERSONAL_STEPS = ("no_thinking", "own_request")
"""What these take away is one user's own text, so their success says nothing of other users' requests."""


class KnownSteps:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._shared: TTLCache[str, Step] = TTLCache(_MOST, _SHARED_SECONDS, clock)
        self._personal: TTLCache[tuple[str, Owner | None], Step] = TTLCache(_MOST, _PERSONAL_SECONDS, clock)

    def first_step(self, kind: str, owner: Owner | None) -> Step:
        return self._personal.get((kind, owner)) or self._shared.get(kind) or "full"

    def note_success(self, kind: str, owner: Owner | None, step: Step, *, after_refusal: bool) -> None:
        if step == "full":
            self._shared[kind] = step
        elif not after_refusal:
            return  # not renewed, so that the higher steps are tried again
        elif step in _PERSONAL_STEPS or kind in self._shared:
            # Such requests have lately worked at a higher step, so the cause may be one botched call or one long text.
            self._personal[kind, owner] = step
        else:
            self._shared[kind] = step
