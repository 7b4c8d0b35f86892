"""Tells the formats apart by their content, and reads an export as one run of entries. All of it blocks."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from prompt_layers.errors import Invalid
from workers.importers import chatgpt, claude, claude_memory, deepseek, memstrata, open_webui
from workers.importers.fields import Fields, fields_of
from workers.importers.files import Part, open_parts
from workers.importers.history import EMPTY, PastConversation, PastMemories, Skipped
from workers.importers.memstrata import OwnConversation, OwnProfile
from workers.importers.stream import Item, read_items

_FORMATS = (deepseek, chatgpt, claude, claude_memory, open_webui)
_EXPECTED = "a ChatGPT, Claude, DeepSeek, Open WebUI or Memstrata export"
_NOT_READ = {
    ("data_files",): "only the manifest of Claude's export. Download the ZIPs that it lists, and import their folder",
    ("header", "products"): "Google's activity log, as for Gemini, which cannot be imported",
    ("conversation", "responses"): "Grok's export, which cannot be imported",
    ("conversationId", "endpoint"): "LibreChat's export, which cannot be imported",
}
"""What a file is, by the fields of its first entry."""
_LEFT_OUT = "not read; if it holds chats, import it by itself"
_PATIENCE = 100
"""A file that starts with this many other things is not read to its end."""

Content = PastConversation | PastMemories | Skipped | OwnProfile | OwnConversation


@dataclass(frozen=True, slots=True)
class Entry:
    content: Content | None
    """None: there is only progress to report."""
    source: str
    file: str
    done: int
    total: int
    """Bytes."""


class _EmptyList(Invalid):
    pass


def read_export(path: Path, name: str) -> Generator[Entry, None, None]:
    """Raises `Invalid` or `TooLarge`, whose message starts with `name`."""
    with open_parts(path, name) as parts:
        total = sum(part.size for part in parts)
        before = 0
        found = False
        only_empty = True
        for part in parts:
            if part.is_left_out:
                yield Entry(Skipped(_LEFT_OUT, "archive"), "", part.name, before, total)
                continue
            recognised = False
            try:
                for content, source, position in _read_part(part):
                    recognised = recognised or content is not None
                    only_empty = only_empty and not (source and _has_content(content))
                    yield Entry(content, source, part.name, min(before + position, total), total)
            except Invalid as error:
                # One file of a split export may be an empty list, and a folder may hold any other JSON.
                harmless = isinstance(error, _EmptyList) or not (part.required or recognised)
                if len(parts) == 1 or not harmless:
                    raise
                yield Entry(Skipped("with no conversation in it", "file"), "", part.name, before, total)
            found = found or recognised
            before += part.size
        if not found:
            raise Invalid(f"{name}: none of its {len(parts):,} JSON files is {_EXPECTED}.")
        if only_empty:
            raise Invalid(f"{name}: no message in it can be read. It is empty, or only looks like {_EXPECTED}.")


def _read_part(part: Part) -> Iterator[tuple[Content | None, str, int]]:
    profile: Fields | None = None
    others = 0
    first_other: Fields = {}
    recognised = False
    for item in read_items(part):
        fields = fields_of(item.value)
        if profile is None and item.within is not None and memstrata.may_hold(fields, item.within):
            # Its settings and facts must come in first, and a tool that sorts keys puts them last.
            for ahead in read_items(part):
                if ahead.within is None:
                    profile = fields_of(ahead.value)
                    break
                yield None, "", 0
            if profile and memstrata.recognises(profile):
                yield OwnProfile(profile), memstrata.NAME, 0
        content, source = _read_item(item, profile)
        recognised = recognised or bool(source)
        if not source and not item.holds_list:
            others += 1
            first_other = first_other or fields
            if not recognised and others >= _PATIENCE:
                break
        yield content, source, item.position
    if not recognised and not others:
        raise _EmptyList(f"{part.name}: is JSON, but holds no conversations.")
    if not recognised:
        raise Invalid(f"{part.name}: is {_what_it_is(first_other)}.")
    for _ in range(others):
        yield Skipped("in no known format", "entry"), "", part.size


def _has_content(content: Content | None) -> bool:
    if isinstance(content, Skipped):
        return content.reason != EMPTY.reason
    return content is not None


def _what_it_is(entry: Fields) -> str:
    for names, description in _NOT_READ.items():
        if all(name in entry for name in names):
            return description
    return f"JSON, but not {_EXPECTED}"


def _read_item(item: Item, profile: Fields | None) -> tuple[Content | None, str]:
    fields = fields_of(item.value)
    if memstrata.recognises(fields):
        return (None if fields == profile else OwnProfile(fields)), memstrata.NAME
    if item.within is not None and profile and memstrata.recognises(profile):
        return OwnConversation(item.value), memstrata.NAME
    for each in _FORMATS:
        if each.recognises(fields):
            return each.read(fields), each.NAME
    return None, ""
