"""Work that fills a task's wait, and does not lengthen it."""

import asyncio
from collections.abc import Callable


def meanwhile(work: Callable[[], object]) -> None:
    """Has `work` done once the running task waits. If its answer is there at once, the task goes first.

    That is usual on a busy machine, where Redis takes over the core as soon as it is asked.
    """
    soon = asyncio.get_running_loop().call_soon
    soon(soon, work)
