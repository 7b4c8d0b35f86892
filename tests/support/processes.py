"""Finds the processes that a test started."""

import subprocess


def descendants(pid: int) -> dict[int, str]:
    """Each one's id and command line."""
    rows = _living()
    found: dict[int, str] = {}
    parents = {pid}
    while children := {child: line for child, (parent, line) in rows.items() if parent in parents}:
        found |= children
        parents = set(children)
    return found


def alive(*pids: int) -> set[int]:
    return set(pids) & set(_living())


def _living() -> dict[int, tuple[int, str]]:
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True, check=True)
    rows = (line.split(None, 3) for line in listing.stdout.splitlines())
    return {int(pid): (int(parent), line) for pid, parent, state, line in rows if not state.startswith("Z")}
