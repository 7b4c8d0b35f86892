"""Rewrites the embedded store's journal from what is left, which takes deleted text out of its files."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from prompt_layers.store.keys import DELETIONS
from prompt_layers.store.purge_keys import PURGE_FAILURE, PURGE_FAILURE_SECONDS, PURGED, REWRITE_FAILED
from proxy.server.embedded import disk
from proxy.server.embedded.folder import PURGE_LOCK, Refusal, ask, journal_files, open_lock, temporary_files

COMPACT_FROM_BYTES = 64 * 2**20


class RewriteFailed(OSError):
    """The journal is as it was. The message names no path."""


def is_due(folder: Path) -> bool:
    return ask(folder, f"GET {DELETIONS}") != ask(folder, f"GET {PURGED}")


def last_failure(folder: Path) -> str:
    return ask(folder, f"GET {PURGE_FAILURE}")


def purge(folder: Path) -> None:
    """Returns once the files hold nothing that was deleted before the call. Raises OSError if that fails."""
    with _locked(folder):
        if not is_due(folder):
            return
        try:
            _rewrite(folder)
        except RewriteFailed as error:
            # On a full disk this is refused too.
            with contextlib.suppress(Refusal):
                ask(folder, f'SET {PURGE_FAILURE} "{error}" EX {PURGE_FAILURE_SECONDS}')
            raise


def compact(folder: Path) -> None:
    """Rewrites a journal that has doubled since the last rewrite, as Redis would, but only if there is room."""
    with _locked(folder):
        info = _info(folder)
        has_doubled = int(info.get("aof_current_size", 0)) > max(COMPACT_FROM_BYTES, 2 * _base_bytes(folder))
        if has_doubled and _has_room(folder, info):
            _rewrite(folder)


def snapshot(folder: Path) -> BinaryIO:
    """A fresh rewrite, opened: all that the store held at one moment during the call, and nothing deleted."""
    with _locked(folder):
        _rewrite(folder)
        [base] = journal_files(folder, "b")
        return base.open("rb")


def bytes_needed(folder: Path) -> int:
    """An estimate of the free space that a rewrite needs."""
    return _bytes_needed(folder, _info(folder))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open_lock(folder / PURGE_LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _rewrite(folder: Path) -> None:
    # Counted before the rewrite starts: one that is under way copies the data as it was before the deletion.
    deletions = ask(folder, f"GET {DELETIONS}")
    before = _await_rewrite(folder)
    for stray in temporary_files(folder):
        stray.unlink(missing_ok=True)
    # An attempt that does not fit would fill the disk, for the store and for every other program.
    if not _has_room(folder, before):
        raise RewriteFailed("the disk has too little room to rewrite the journal")
    try:
        ask(folder, "BGREWRITEAOF")
    except Refusal:
        raise RewriteFailed(REWRITE_FAILED) from None
    after = _await_rewrite(folder)
    if after["aof_last_bgrewrite_status"] != "ok" or after["run_id"] != before["run_id"]:
        raise RewriteFailed(REWRITE_FAILED)
    # If the rewrite has left the disk full, the purge stays due and is repeated.
    with contextlib.suppress(Refusal):
        ask(folder, f"SET {PURGED} {deletions}" if deletions else f"DEL {PURGED}")
        ask(folder, f"DEL {PURGE_FAILURE}")


def _has_room(folder: Path, info: dict[str, str]) -> bool:
    return disk.free_bytes(folder) >= _bytes_needed(folder, info)


def _bytes_needed(folder: Path, info: dict[str, str]) -> int:
    new_journal = min(int(info["used_memory"]), int(info.get("aof_current_size", info["used_memory"])))
    return new_journal + disk.reserve_bytes(folder)


def _base_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in journal_files(folder, "b"))


def _await_rewrite(folder: Path) -> dict[str, str]:
    """Redis's INFO, once no rewrite is running or scheduled."""
    while True:
        info = _info(folder)
        if info["aof_rewrite_in_progress"] == info["aof_rewrite_scheduled"] == "0":
            return info
        time.sleep(0.02)


def _info(folder: Path) -> dict[str, str]:
    return dict(line.split(":", 1) for line in ask(folder, "INFO").splitlines() if ":" in line)
