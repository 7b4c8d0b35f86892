"""The embedded store's folder: its files, the locks that tell who is alive, and a way to ask its server.

The kernel drops a lock when its holder dies, however it dies, so no process id is ever kept or trusted.
"""

import fcntl
import os
import socket
from pathlib import Path
from typing import BinaryIO, Literal

USERS_LOCK = "users.lock"
"""Shared by every command that uses the store. The keeper takes it alone to shut the server down."""
KEEPER_LOCK = "keeper.lock"
SERVER_LOCK = "server.lock"
"""Held by the server and by any child that it forks for a rewrite."""
PURGE_LOCK = "purge.lock"

SOCKET = "redis.sock"
LOG = "store.log"
JOURNAL = "appendonlydir"

LIVENESS_COMMAND = "DBSIZE"
"""Refused while the server loads. PING is also refused after a failed append, when reads still work."""


class Refusal(OSError):
    """The server answered with an error, such as LOADING."""


def open_lock(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb", buffering=0)


def try_lock(path: Path) -> BinaryIO | None:
    """The locked file, or None if someone holds it. It stays locked until it is closed, here and in any heir."""
    file = open_lock(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_held(path: Path) -> bool:
    file = try_lock(path)
    if file:
        file.close()
    return file is None


def ask(folder: Path, command: str) -> str:
    """Sends a command whose answer is one string. redis-py would triple the keeper's memory and start-up time."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(folder / SOCKET))
        connection.sendall(command.encode() + b"\r\n")
        with connection.makefile("rb") as answer:
            line = answer.readline().decode().rstrip()
            if not line or line[0] == "-":
                raise Refusal(line[1:] or "the server hung up")
            return answer.read(max(0, int(line[1:]))).decode() if line[0] == "$" else line[1:]


def answers(folder: Path) -> bool:
    try:
        ask(folder, LIVENESS_COMMAND)
    except OSError:
        return False
    return True


def journal_files(folder: Path, kind: Literal["b", "i"]) -> list[Path]:
    """By Redis's manifest: the base file ("b"), or the files of appended commands ("i"), the current one last."""
    lines = (folder / JOURNAL / "appendonly.aof.manifest").read_text(errors="replace").splitlines()
    return [folder / JOURNAL / entry[1] for entry in map(str.split, lines) if entry[4:6] == ["type", kind]]


def temporary_files(folder: Path) -> list[Path]:
    return [*folder.glob("temp-*"), *folder.glob(f"{JOURNAL}/temp-*")]
