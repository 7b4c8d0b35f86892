"""Rewrites the embedded store's journal from what is left, which takes deleted text out of its files."""

import fcntl
import time
from pathlib import Path
from typing import BinaryIO

from prompt_layers.store.keys import DELETIONS
from proxy.cli.embedded.folder import JOURNAL, PURGE_LOCK, PURGED, Refusal, ask, open_lock, temporary_files


def is_due(folder: Path) -> bool:
    mark = folder / PURGED
    return ask(folder, f"GET {DELETIONS}") != (mark.read_text() if mark.exists() else "")


def purge(folder: Path) -> None:
    """Returns once the files hold nothing that was deleted before the call. Raises OSError if the server fails."""
    with open_lock(folder / PURGE_LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_due(folder):
            _rewrite(folder)


def snapshot(folder: Path) -> BinaryIO:
    """A fresh rewrite, opened: all that the store held at one moment during the call, and nothing deleted."""
    with open_lock(folder / PURGE_LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _rewrite(folder)
        entries = map(str.split, (folder / JOURNAL / "appendonly.aof.manifest").read_text().splitlines())
        [name] = [entry[1] for entry in entries if entry[4:6] == ["type", "b"]]
        return (folder / JOURNAL / name).open("rb")


def _rewrite(folder: Path) -> None:
    # Counted before the rewrite starts: one that is under way copies the data as it was before the deletion.
    deletions = ask(folder, f"GET {DELETIONS}")
    server = _info(folder, "server")["run_id"]
    _await_rewrite(folder)
    strays = temporary_files(folder)
    ask(folder, "BGREWRITEAOF")
    if not _await_rewrite(folder) or _info(folder, "server")["run_id"] != server:
        raise Refusal("The store could not rewrite its journal. Is the disk full?")
    for path in strays:
        path.unlink(missing_ok=True)
    (folder / PURGED).write_text(deletions)


def _await_rewrite(folder: Path) -> bool:
    while True:
        state = _info(folder, "persistence")
        if state["aof_rewrite_in_progress"] == state["aof_rewrite_scheduled"] == "0":
            return state["aof_last_bgrewrite_status"] == "ok"
        time.sleep(0.02)


def _info(folder: Path, section: str) -> dict[str, str]:
    return dict(line.split(":", 1) for line in ask(folder, f"INFO {section}").splitlines() if ":" in line)
