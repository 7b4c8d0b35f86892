"""Ending a block of a task from outside it: what `asyncio.timeout` does, without a timer or coroutines."""

import asyncio


class Cutoff:
    """Made at the start of the block, by the task that runs it."""

    __slots__ = ("_cancelling", "_cut", "_task")

    def __init__(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._cancelling, self._cut = task, task.cancelling(), False

    def cut(self) -> None:
        """Only while the block runs."""
        if not self._cut:
            self._cut = True
            self._task.cancel()

    def caused(self, error: BaseException | None) -> bool:
        """Must be asked once, as the block ends. False also if somebody else has cancelled the task meanwhile."""
        return self._cut and self._task.uncancel() <= self._cancelling and isinstance(error, asyncio.CancelledError)
