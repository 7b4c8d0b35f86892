"""The JSON files of an export, whether it is a file, a folder or a ZIP archive. Nothing is unpacked to disk."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)
"""What reading a damaged archive raises, besides OSError."""

_CONVERSATIONS = re.compile(r"conversations(?:-\d+| \(\d+\))?\.json", re.IGNORECASE)
_INNER_ARCHIVE = re.compile(r"conversations.*\.zip", re.IGNORECASE)
_SMALL = 16 * 2**20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    """For messages: "export.zip: conversations.json"."""
    size: int
    open: Callable[[], IO[bytes]]
    required: bool = True
    """False for a file that merely lies in the export, and may be something else."""


@contextlib.contextmanager
def open_parts(path: Path, name: str) -> Iterator[list[Part]]:
    with contextlib.ExitStack() as stack:
        try:
            parts = _find(path, name, stack)
        except FileNotFoundError:
            raise Invalid(f"{name}: there is no such file or folder.") from None
        except (*DAMAGE, ValueError):
            raise Invalid(f"{name}: the ZIP archive is damaged or cut short. Download it again.") from None
        except OSError as error:
            raise Invalid(f"{name}: cannot be read ({error.strerror or error}).") from None
        if not parts:
            raise Invalid(f"{name}: holds no conversations.json, nor any other JSON file.")
        if sum(part.size for part in parts) > limits.IMPORT_BYTES:
            raise TooLarge(f"{name}: holds more than the limit of {limits.IMPORT_BYTES // 2**30} GB of JSON.")
        yield parts


def _find(path: Path, name: str, stack: contextlib.ExitStack) -> list[Part]:
    if path.is_dir():
        return _in_folder(path, name)
    size = path.stat().st_size
    if not path.is_file():
        raise Invalid(f"{name}: is not a file or a folder. Save the export to a file first.")
    file = stack.enter_context(path.open("rb"))
    if file.read(2) == b"PK":
        return _in_archive(stack.enter_context(zipfile.ZipFile(file)), name, stack, inner=False)
    return [Part(name, size, partial(_open, path))]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _in_folder(folder: Path, name: str) -> list[Part]:
    entries = list(islice(folder.rglob("*"), limits.IMPORT_FILES + 1))
    _check_count(len(entries), name)
    files = {each.relative_to(folder).as_posix(): each for each in entries if each.is_file()}
    chosen, required = _choose(list(files))
    return [
        Part(f"{name}: {each}", files[each].stat().st_size, partial(_open, files[each]), required) for each in chosen
    ]


def _in_archive(archive: zipfile.ZipFile, name: str, stack: contextlib.ExitStack, *, inner: bool) -> list[Part]:
    _check_count(len(archive.infolist()), name)
    members = {each.filename.replace("\\", "/"): each for each in archive.infolist() if not each.is_dir()}
    chosen, required = _choose(list(members))
    archives = [each for each in sorted(members) if _INNER_ARCHIVE.fullmatch(PurePosixPath(each).name)]
    if archives and not required and not inner:
        # OpenAI's privacy portal wraps ChatGPT's archive in one of its own.
        _check_members([members[each] for each in archives], name)
        opened = (zipfile.ZipFile(stack.enter_context(archive.open(members[each]))) for each in archives)
        found = [part for each in opened for part in _in_archive(stack.enter_context(each), name, stack, inner=True)]
        return [part for part in found if part.required]
    _check_members([members[each] for each in chosen], name)
    return [
        Part(f"{name}: {each}", members[each].file_size, partial(archive.open, members[each]), required)
        for each in chosen
    ]


def _choose(names: Sequence[str]) -> tuple[list[str], bool]:
    """The files to read, and whether they are named as conversations."""
    paths = [PurePosixPath(each) for each in sorted(names)]
    plain = [each for each in paths if not each.name.startswith(".") and "__MACOSX" not in each.parts]
    named = [str(each) for each in plain if _CONVERSATIONS.fullmatch(each.name)]
    chosen = set(named or [str(each) for each in plain if each.suffix.lower() in (".json", ".jsonl")])
    return [each for each in sorted(names) if str(PurePosixPath(each)) in chosen], bool(named)


def _check_count(count: int, name: str) -> None:
    if count > limits.IMPORT_FILES:
        raise TooLarge(f"{name}: holds more than the limit of {limits.IMPORT_FILES:,} files.")


def _check_members(members: Sequence[zipfile.ZipInfo], name: str) -> None:
    """The stated sizes can be relied on, as zipfile reads no more than them."""
    if any(each.flag_bits & 1 for each in members):
        raise Invalid(f"{name}: the archive has a password. Unpack it, and import the folder.")
    # zipfile unpacks the other methods without a bound on memory.
    if any(each.compress_type not in _METHODS for each in members):
        raise Invalid(f"{name}: the archive is not packed with Deflate. Unpack it, and import the folder.")
    size = sum(each.file_size for each in members)
    if size > max(_SMALL, limits.IMPORT_EXPANSION * sum(each.compress_size for each in members)):
        raise TooLarge(f"{name}: unpacks to more than the limit of {limits.IMPORT_EXPANSION} times its size.")
