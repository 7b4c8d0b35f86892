"""The process that runs the embedded Redis for as long as any command uses it.

It belongs to no command, so that commands may start and end in any order. It restarts the server, flushes its
journal, purges deleted text, and shuts the server down when the last user is gone, even if that one was killed.
It works inside the store's folder, whose full path may be too long for a socket's name.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import BinaryIO

from proxy.cli.embedded import folder, purge

HERE = Path()
TICK_SECONDS = 0.25
FLUSH_SECONDS = 1
PURGE_PAUSE_SECONDS = 10
"""A rewrite reads the whole store, so deletions that come close together share one."""

SETTINGS = {
    "port": "0",
    "unixsocket": folder.SOCKET,
    "unixsocketperm": "600",
    "appendonly": "yes",
    # With "everysec", Redis acknowledges writes that it has not yet written whenever a flush is slow, and a kill
    # loses them. So it never flushes, and the keeper does.
    "appendfsync": "no",
    "aof-load-truncated": "yes",
    # Plain commands load in every release of Redis and Valkey; snapshots don't.
    "aof-use-rdb-preamble": "no",
    "save": "",
    "loglevel": "warning",
    # A crash report quotes the command that was running.
    "crash-log-enabled": "no",
}


class Server:
    """The folder's server: one that we started, or one that outlived an earlier keeper."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._child: subprocess.Popen[bytes] | None = None

    def ensure(self) -> None:
        if self._child and self._child.poll() is None:
            return
        if lock := folder.try_lock(HERE / folder.SERVER_LOCK):
            with lock:
                _tidy()
                flags = [part for name, value in SETTINGS.items() for part in (f"--{name}", value)]
                self._child = subprocess.Popen([self._program, *flags], pass_fds=[lock.fileno()])

    @property
    def died(self) -> bool:
        return self._child is not None and self._child.poll() is not None

    def stop(self) -> None:
        if self._child:
            self._child.terminate()
            try:
                self._child.wait(20)
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait()
            return
        with contextlib.suppress(OSError):
            folder.ask(HERE, "SHUTDOWN")
        with folder.open_lock(HERE / folder.SERVER_LOCK) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def keep(program: str, keeper_lock: BinaryIO) -> int:
    os.umask(0o077)
    done = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=done.set).start())
    server = Server(program)
    # Closed in this order, so that a user who waited for our shutdown finds the keeper's place free.
    with folder.open_lock(HERE / folder.USERS_LOCK) as users, keeper_lock:
        threading.Thread(target=_await_last_user, args=(users, done), daemon=True).start()
        while not folder.answers(HERE):
            if server.died:
                return 1
            server.ensure()
            time.sleep(0.01)
        for chore in (_flush_journal, _purge_deleted):
            threading.Thread(target=chore, args=(done,), daemon=True).start()
        try:
            while not done.wait(1 if server.died else TICK_SECONDS):
                server.ensure()
            _try_purge()
        finally:
            server.stop()
    return 0


def _await_last_user(users: BinaryIO, done: threading.Event) -> None:
    fcntl.flock(users, fcntl.LOCK_EX)
    done.set()


def _flush_journal(done: threading.Event) -> None:
    while not done.wait(FLUSH_SECONDS):
        for path in HERE.glob(f"{folder.JOURNAL}/*.incr.aof"):
            # A rewrite may remove the file at any moment.
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                os.fsync(file.fileno())


def _purge_deleted(done: threading.Event) -> None:
    while not done.wait(PURGE_PAUSE_SECONDS if _try_purge() else 1):
        pass


def _try_purge() -> bool:
    """Whether there was something to purge. After a failure it is still due."""
    try:
        if not purge.is_due(HERE):
            return False
        purge.purge(HERE)
    except OSError as error:
        print(f"Could not purge deleted text: {error}", file=sys.stderr)
    return True


def _tidy() -> None:
    """Clears what a crash leaves. No server runs meanwhile."""
    for path in folder.temporary_files(HERE):
        path.unlink(missing_ok=True)
    for path in HERE.glob(f"{folder.JOURNAL}/*.incr.aof"):
        # After a power cut a file may end in zeros that were never written. Redis loads a cut tail, but not these.
        with path.open("r+b") as file:
            size = end = file.seek(0, os.SEEK_END)
            while end:
                start = file.seek(max(0, end - 2**16))
                end = start + len(file.read(end - start).rstrip(b"\0"))
                if end > start:
                    break
            if end < size:
                file.truncate(end)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], os.fdopen(int(sys.argv[2]), "rb", buffering=0)))
