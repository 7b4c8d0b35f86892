"""Claude's memories and projects. A project's id becomes the scope of what belongs to it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from prompt_layers.language.words import sentences
from prompt_layers.records import Source
from workers.importers.fields import Fields, fields_of, id_of, is_set, list_of, text_of, time_of
from workers.importers.history import PastMemories, SavedMemory, Skipped

NAME = "Claude"

_UNDATED = 1_756_684_800
"""September 2025, when Claude gained its memory. The earliest possible time displaces nothing that was said since."""
_MEMORY_FIELDS = ("conversations_memory", "project_memories", "memory_files")
_FRONT_MATTER = re.compile(r"\A\s*---\r?\n.*?\n---", re.DOTALL)
_HEADING = re.compile(r"#{1,6} .*|([*_]{1,2})[^*_]+\1:?|[-*_]{3,}")
_BULLET = re.compile(r"\A(?:[-*•]|\d{1,3}\.) +")
_TAG = re.compile(r"\A\[(stated|observed|inferred)\] *", re.IGNORECASE)


def recognises(item: Fields) -> bool:
    return _is_project(item) or any(name in item for name in _MEMORY_FIELDS)


def read(item: Fields) -> PastMemories | Skipped:
    if _is_project(item):
        return _project(item)
    memories = list(_summary(item.get("conversations_memory"), ""))
    for project, summary in fields_of(item.get("project_memories")).items():
        memories += _summary(summary, id_of(project) or "project")
    for file in list_of(item.get("memory_files")):
        memories += _memory_file(fields_of(file))
    return PastMemories(tuple(memories)) if memories else Skipped("empty", "memory file")


def _is_project(item: Fields) -> bool:
    return "prompt_template" in item and "docs" in item


def _project(item: Fields) -> PastMemories | Skipped:
    if is_set(item.get("is_starter_project")):
        return Skipped("Claude's own example", "project")
    scope = id_of(item.get("uuid")) or "project"
    at = time_of(item.get("updated_at"), item.get("created_at")) or _UNDATED
    memories = [SavedMemory(line, at, scope=scope) for line in _lines(text_of(item.get("description")))]
    for line in _lines(text_of(item.get("prompt_template"))):
        memories.append(SavedMemory(line, at, scope=scope, kind="instruction"))
    return PastMemories(tuple(memories), len(list_of(item.get("docs"))), {scope: text_of(item.get("name"))})


def _summary(text: object, scope: str) -> Iterator[SavedMemory]:
    """Claude wrote it unasked, so each sentence is a guess."""
    for line in _lines(text_of(text)):
        for sentence in sentences(line):
            yield SavedMemory(sentence, _UNDATED, scope=scope, source="inferred")


def _memory_file(file: Fields) -> Iterator[SavedMemory]:
    path = PurePosixPath("/", text_of(file.get("path")))
    in_project = len(path.parts) > 3 and path.parts[1] == "projects"
    scope = (id_of(path.parts[2]) or "project") if in_project else ""
    # A line about another person, or a piece of work, leaves out its subject, which is the file's name.
    subject = f"{path.stem.replace('-', ' ')}: " if path.parent.name in ("people", "areas") else ""
    at = time_of(file.get("updated_at")) or _UNDATED
    for line in _lines(_FRONT_MATTER.sub("", text_of(file.get("content")))):
        source: Source = "user" if line.lower().startswith("[stated]") else "inferred"
        yield SavedMemory(subject + _TAG.sub("", line), at, scope=scope, source=source)


def _lines(markdown: str) -> Iterator[str]:
    for line in map(str.strip, markdown.splitlines()):
        if line and not _HEADING.fullmatch(line):
            yield _BULLET.sub("", line).replace("**", "")
