"""Takes deleted text out of the embedded store's files, by rewriting its journal from what is left."""

import fcntl
import time
from pathlib import Path

from prompt_layers.store.keys import DELETIONS
from proxy.cli.embedded.folder import PURGE_LOCK, PURGED, Refusal, ask, open_lock, temporary_files


def is_due(folder: Path) -> bool:
    mark = folder / PURGED
    return ask(folder, f"GET {DELETIONS}") != (mark.read_text() if mark.exists() else "")


def purge(folder: Path) -> None:
    """Returns once the files hold nothing that was deleted before the call. Raises OSError if the server fails."""
    with open_lock(folder / PURGE_LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_due(folder):
            return
        # Counted before the rewrite starts: one that is under way copies the data as it was before the deletion.
        deletions = ask(folder, f"GET {DELETIONS}")
        server = _info(folder, "server")["run_id"]
        _await_rewrite(folder)
        strays = temporary_files(folder)
        ask(folder, "BGREWRITEAOF")
        if not _await_rewrite(folder) or _info(folder, "server")["run_id"] != server:
            raise Refusal("the rewrite of the journal failed; is the disk full?")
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
