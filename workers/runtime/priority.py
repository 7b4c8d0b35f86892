"""Chat comes first: the worker gives way to a turn on the same core, and still gets a tenth of a full one."""

import contextlib
import ctypes
import os
import platform
import struct
import sys

_NICENESS = 10
_SLICE_NANOSECONDS = 5_000_000
"""Linux 6.12 and later let a task that wakes up displace one with a longer slice at once. The usual is up to 3 ms."""
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}


def give_way() -> None:
    """Linux keeps a priority for each thread, so this must precede them all."""
    niceness = os.nice(_NICENESS)
    if sys.platform != "linux":
        return
    # A batch thread that wakes up never takes the core from a turn in progress.
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if (number := _SCHED_SETATTR.get(platform.machine())) and sys.maxsize > 2**32:
        # Python has no call for this. A kernel that refuses it leaves things as they are.
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_BATCH, 0, niceness, 0, _SLICE_NANOSECONDS, 0, 0)
        ctypes.CDLL(None).syscall(ctypes.c_long(number), ctypes.c_long(0), attributes, ctypes.c_long(0))
