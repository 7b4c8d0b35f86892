"""The JSON files of an export, whether it is a file, a folder, a ZIP archive or several. Nothing is unpacked."""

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
_MEMORIES = re.compile(r"(?:.*/)?(?:memories|projects)(?:-\d+| \(\d+\)|/[^/]+)?\.json", re.IGNORECASE)
_CONVERSATIONS_ARCHIVE = re.compile(r"conversations.*\.zip", re.IGNORECASE)
_MEMORIES_ARCHIVE = re.compile(r"(?:memories|projects)-\d+.*\.zip", re.IGNORECASE)
_MOST_NESTED_ARCHIVES = 2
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
    is_left_out: bool = False
    """An archive within the export that is not read, so that the report can say so."""


@dataclass(frozen=True, slots=True)
class _File:
    """In a folder or an archive."""

    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    member: zipfile.ZipInfo | None = None


@contextlib.contextmanager
def open_parts(path: Path, name: str) -> Iterator[list[Part]]:
    with contextlib.ExitStack() as stack:
        try:
            parts = _find(path, name, stack)
        except FileNotFoundError:
            raise Invalid(f"{name}: there is no such file or folder.") from None
        except OSError as error:
            raise Invalid(f"{name}: cannot be read ({error.strerror or error}).") from None
        if all(part.is_left_out for part in parts):
            advice = " Import its archives one by one." if parts else ""
            raise Invalid(f"{name}: holds no conversations.json, nor any other JSON file.{advice}")
        if sum(part.size for part in parts) > limits.IMPORT_BYTES:
            raise TooLarge(f"{name}: holds more than the limit of {limits.IMPORT_BYTES // 2**30} GB of JSON.")
        yield parts


def _find(path: Path, name: str, stack: contextlib.ExitStack) -> list[Part]:
    search = _Search(stack)
    if path.is_dir():
        return search.in_folder(path, name)
    size = path.stat().st_size
    if not path.is_file():
        raise Invalid(f"{name}: is not a file or a folder. Save the export to a file first.")
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        return search.in_archive(partial(_open, path), name, depth=1, named_only=False)
    return [Part(name, size, partial(_open, path))]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


class _Search:
    """Keeps the archives open that it has looked into, and counts files and archives over all of them."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._files = 0
        self._archives = 0

    def in_folder(self, folder: Path, name: str) -> list[Part]:
        entries = list(islice(folder.rglob("*"), limits.IMPORT_FILES + 1))
        self._count(len(entries), name)
        files = [
            _File(PurePosixPath(each.relative_to(folder)), each.stat().st_size, partial(_open, each))
            for each in entries
            if each.is_file()
        ]
        return self._among(files, name, depth=0, named_only=False)

    def in_archive(self, open_file: Callable[[], IO[bytes]], name: str, *, depth: int, named_only: bool) -> list[Part]:
        self._archives += 1
        if self._archives > limits.IMPORT_ARCHIVES:
            raise TooLarge(f"{name}: is past the limit of {limits.IMPORT_ARCHIVES} archives in one import.")
        try:
            archive = self._stack.enter_context(zipfile.ZipFile(self._stack.enter_context(open_file())))
        except (*DAMAGE, ValueError):
            raise Invalid(f"{name}: the ZIP archive is damaged or cut short. Download it again.") from None
        self._count(len(archive.infolist()), name)
        files = [
            _File(PurePosixPath(each.filename.replace("\\", "/")), each.file_size, partial(archive.open, each), each)
            for each in archive.infolist()
            if not each.filename.endswith("/")
        ]
        return self._among(files, name, depth=depth, named_only=named_only)

    def _among(self, files: Sequence[_File], name: str, *, depth: int, named_only: bool) -> list[Part]:
        """`depth` is the number of archives around them."""
        documents, archives = _choose(files, named_only=named_only)
        if depth >= _MOST_NESTED_ARCHIVES:
            archives = []
        _check_members([each.member for each in documents + archives if each.member], name)
        parts = [Part(f"{name}: {each.path}", each.size, each.open, _is_conversations(each)) for each in documents]
        for each in filter(_is_archive, _visible(files)):
            inner = f"{name}: {each.path}"
            found = self.in_archive(each.open, inner, depth=depth + 1, named_only=True) if each in archives else []
            parts += found or [Part(inner, 0, each.open, required=False, is_left_out=True)]
        return parts

    def _count(self, files: int, name: str) -> None:
        self._files += files
        if self._files > limits.IMPORT_FILES:
            raise TooLarge(f"{name}: holds more than the limit of {limits.IMPORT_FILES:,} files.")


def _choose(files: Sequence[_File], *, named_only: bool) -> tuple[list[_File], list[_File]]:
    """The JSON files and the archives to read. Where none is named as conversations, all are tried."""
    visible = _visible(files)
    documents = [each for each in visible if each.path.suffix.lower() in (".json", ".jsonl")]
    archives = [each for each in visible if _is_archive(each)]
    if named_only or any(map(_is_conversations, visible)):
        documents = [each for each in documents if _is_conversations(each) or _is_memories(each)]
        archives = [each for each in archives if _is_conversations(each) or _is_memories(each)]
    return documents, archives


def _visible(files: Sequence[_File]) -> list[_File]:
    visible = [each for each in files if not each.path.name.startswith(".") and "__MACOSX" not in each.path.parts]
    return sorted(visible, key=lambda each: each.path)


def _is_archive(file: _File) -> bool:
    """Claude's `light_metadata` archive holds only the account's details."""
    return file.path.suffix.lower() == ".zip" and not file.path.name.startswith("light_metadata")


def _is_conversations(file: _File) -> bool:
    return bool(_CONVERSATIONS.fullmatch(file.path.name) or _CONVERSATIONS_ARCHIVE.fullmatch(file.path.name))


def _is_memories(file: _File) -> bool:
    return bool(_MEMORIES.fullmatch(str(file.path)) or _MEMORIES_ARCHIVE.fullmatch(file.path.name))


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
