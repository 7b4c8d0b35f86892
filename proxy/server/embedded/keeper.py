"""The process that runs the embedded Redis for as long as any command uses it.

It belongs to no command, so that commands may start and end in any order. It restarts the server, flushes its
journal, stops writes while the disk is full, purges deleted text, and shuts the server down when the last user is
gone, even if that one was killed.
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

from proxy.server.embedded import disk, folder, purge

HERE = Path()
TICK_SECONDS = 0.1
COMPACT_CHECK_SECONDS = 10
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
    # Redis would start a rewrite whether or not it fits on the disk, so the keeper starts them.
    "auto-aof-rewrite-percentage": "0",
    "save": "",
    "loglevel": "warning",
    # A crash report quotes the command that was running.
    "crash-log-enabled": "no",
}
REFUSE_WRITES = "min-replicas-to-write"
"""The server has no replica, so at 1 it refuses every write, and still answers reads."""


class Server:
    """The folder's server: one that we started, or one that outlived an earlier keeper."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._child: subprocess.Popen[bytes] | None = None
        self._refuses_writes: bool | None = None
        """None if it is not known."""

    def ensure(self) -> None:
        if self._child and self._child.poll() is None:
            return
        if lock := folder.try_lock(HERE / folder.SERVER_LOCK):
            with lock:
                _tidy()
                self._refuses_writes = not disk.reserve(HERE)
                settings = SETTINGS | {REFUSE_WRITES: str(int(self._refuses_writes))}
                flags = [part for name, value in settings.items() for part in (f"--{name}", value)]
                self._child = subprocess.Popen([self._program, *flags], pass_fds=[lock.fileno()])

    def check_disk(self) -> None:
        """Stops writes when the disk fills, and allows them when it has room again."""
        with contextlib.suppress(OSError):
            full = not disk.reserve(HERE)
            if full != self._refuses_writes:
                self._refuses_writes = None
                folder.ask(HERE, f"CONFIG SET {REFUSE_WRITES} {int(full)}")
                self._refuses_writes = full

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
        server.check_disk()
        for chore in (_flush_journal, _purge_deleted, _compact_journal):
            threading.Thread(target=chore, args=(done,), daemon=True).start()
        try:
            while not done.wait(1 if server.died else TICK_SECONDS):
                server.ensure()
                server.check_disk()
            _try_purge()
        finally:
            server.stop()
            disk.release(HERE)
    return 0


def _await_last_user(users: BinaryIO, done: threading.Event) -> None:
    fcntl.flock(users, fcntl.LOCK_EX)
    done.set()


def _flush_journal(done: threading.Event) -> None:
    while not done.wait(FLUSH_SECONDS):
        for path in HERE.glob(f"{folder.JOURNAL}/*.incr.aof"):
            # A rewrite may remove the file at any moment, and a full disk may fail the flush.
            with contextlib.suppress(OSError), path.open("rb") as file:
                os.fsync(file.fileno())


def _purge_deleted(done: threading.Event) -> None:
    while not done.wait(PURGE_PAUSE_SECONDS if _try_purge() else 1):
        pass


def _compact_journal(done: threading.Event) -> None:
    while not done.wait(COMPACT_CHECK_SECONDS):
        try:
            purge.compact(HERE)
        except OSError as error:
            _log(f"Could not compact the journal: {error}")


def _try_purge() -> bool:
    """Whether there was something to purge. After a failure it is still due."""
    try:
        if not purge.is_due(HERE):
            return False
        purge.purge(HERE)
    except OSError as error:
        _log(f"Could not purge deleted text: {error}")
    return True


def _log(line: str) -> None:
    """The log is on the store's disk, which may be full. Unbuffered, or the failure would return at exit."""
    with contextlib.suppress(OSError):
        os.write(sys.stderr.fileno(), f"{line}\n".encode())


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
