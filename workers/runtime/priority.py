"""Chat comes first: the worker gives way to a turn on the same core, and still gets a tenth of a full one."""

import contextlib
import os
import sys

_NICENESS = 10


def give_way() -> None:
    """Linux keeps a priority for each thread, so this must be called before any thread starts."""
    os.nice(_NICENESS)
    if sys.platform == "linux":
        # A batch thread that wakes up never takes the core from a turn in progress.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
