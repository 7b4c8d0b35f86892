"""What commands print. Stored text is shown as text: never as markup, and never as the terminal's own commands."""

import contextlib
import errno
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from prompt_layers.errors import Invalid

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out escape sequences, and marks that reverse the direction of what follows."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """For the person rather than the script: one line on standard error."""
    print(printable(" ".join(text.split())), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    unicode = (sys.stdout.encoding or "").lower() == "utf-8"
    say(json.dumps(value, ensure_ascii=not unicode, indent=2))


def print_list(items: Iterable[object], *, has_more: bool = False) -> None:
    print_json({"object": "list", "data": list(items), "has_more": has_more})


def table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, empty: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    # An id must stay whole to be copied.
    heads = (Column(name, overflow="fold", no_wrap=name == "ID") for name in columns)
    drawn = Table(*heads, box=None, pad_edge=False, header_style="bold")
    for row in rows:
        drawn.add_row(*(Text(printable(" ".join(cell.split()))) for cell in row))
    if drawn.row_count:
        # In a pipe a row stays on one line.
        lines = Console(width=None if sys.stdout.isatty() else 100_000)
        with lines.capture() as captured:
            lines.print(drawn)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))
    else:
        note(empty)


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, moved by calls with what is done and the total. In a log it is one closing line."""
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn(label), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    bar = bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(label)

    def step(done: int, total: int) -> None:
        # Not before there is work, so that an early error stays one line.
        if total:
            bar.update(task, completed=done, total=total)
            bar.start()

    try:
        yield step
    finally:
        if bar.live.is_started:
            bar.stop()


@contextlib.contextmanager
def private_file(target: Path) -> Iterator[BinaryIO]:
    """Only its owner may read it, and only once it is whole does it take the place of an earlier one."""
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise Invalid(f"{target}: is not the name of a file in a folder that exists.")
    try:
        with _replacing(target) as file:
            yield file
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Invalid(f"{target} was not written: its disk is full. Choose a file on another disk.") from None


@contextlib.contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    handle, partial = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        Path(partial).replace(target)
    finally:
        Path(partial).unlink(missing_ok=True)


def day(moment: float | None) -> str:
    return "" if moment is None else f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
