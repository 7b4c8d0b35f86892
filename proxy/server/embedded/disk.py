"""Keeps the embedded store's journal from meeting a full disk.

Redis acknowledges a write even if appending it to the journal fails, and a kill then loses it. So the keeper makes
Redis refuse writes while the disk is nearly full. Another program can fill the disk between two of the keeper's
checks, so on Linux the journal's next blocks are also allocated in advance.
"""

import contextlib
import ctypes
import errno
import os
import shutil
import sys
from pathlib import Path

from proxy.server.embedded.folder import journal_files

LARGEST_RESERVE_BYTES = 32 * 10**6
_FALLOC_FL_KEEP_SIZE = 1


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def reserve_bytes(folder: Path) -> int:
    """How much is allocated in advance, and how much more must be free for writes to be accepted."""
    return min(LARGEST_RESERVE_BYTES, shutil.disk_usage(folder).total // 16)


def is_full(folder: Path) -> bool:
    return free_bytes(folder) < reserve_bytes(folder)


def describe_full(folder: Path) -> str:
    free, needed = megabytes(free_bytes(folder)), megabytes(2 * reserve_bytes(folder))
    return f"The disk of {folder} is full: {free} is free, and the store needs up to {needed} to take writes."


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def reserve(folder: Path) -> bool:
    """Allocates the journal's next blocks. False if writes must be refused for lack of room."""
    # The journal may not exist yet, and a rewrite may remove one of its files at any moment.
    with contextlib.suppress(FileNotFoundError):
        appended = journal_files(folder, "i")
        for finished in appended[:-1]:
            _release(finished)
        if appended and not is_full(folder) and not _allocate(appended[-1], reserve_bytes(folder)):
            return False
    return not is_full(folder)


def release(folder: Path) -> None:
    """Gives the allocated blocks back. The server must have stopped."""
    with contextlib.suppress(FileNotFoundError):
        for path in journal_files(folder, "i"):
            _release(path)


def _release(path: Path) -> None:
    os.truncate(path, path.stat().st_size)


if sys.platform == "linux":
    # Not `os.posix_fallocate`, which makes the file longer: Redis would append after the zeros.
    _fallocate = ctypes.CDLL(None, use_errno=True).fallocate
    _fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)

    def _allocate(path: Path, size: int) -> bool:
        """False only for lack of room, which under a quota the free space does not show."""
        with path.open("r+b") as file:
            failed = _fallocate(file.fileno(), _FALLOC_FL_KEEP_SIZE, file.seek(0, os.SEEK_END), size)
        return not (failed and ctypes.get_errno() in (errno.ENOSPC, errno.EDQUOT))

else:

    def _allocate(path: Path, size: int) -> bool:
        return True
