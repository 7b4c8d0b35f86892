"""The values of one JSON file, a conversation at a time, so that memory does not grow with the file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ijson

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge
from workers.importers.decoding import Decoder, NotJson
from workers.importers.files import DAMAGE, Part

_CHUNK = 32 * 2**10
_LARGEST_CHUNK = 2 * 2**20
_LISTS = ("conversations", "chats")


@dataclass(frozen=True, slots=True)
class Item:
    value: object
    position: int
    """Bytes of the file read so far."""
    within: dict[str, object] | None = None
    """For an element of an object's "conversations": that object's fields so far. It is itself the last item."""
    holds_list: bool = False
    """This is such an object."""


def read_items(part: Part) -> Iterator[Item]:
    """The elements of a top-level list, or the top-level objects. Raises `Invalid` or `TooLarge`, naming the file."""
    events = ijson.sendable_list()
    # Without use_float, an integer of thousands of digits breaks ijson's C code instead of being refused.
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    decoder, builder = Decoder(), _Builder(part.name)
    position, size = 0, _CHUNK
    try:
        with part.open() as file:
            while chunk := file.read(size):
                position += len(chunk)
                if data := decoder.decode(chunk):
                    parser.send(data)
                # The parser reads an unfinished string anew with each chunk, so a long one gets larger chunks.
                size = _CHUNK if events else min(size * 2, _LARGEST_CHUNK)
                yield from builder.take(events, position)
                del events[:]
    except NotJson as kind:
        raise Invalid(f"{part.name}: is not JSON or ZIP, but {kind}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{part.name}: is not UTF-8 or UTF-16 text near byte {position:,}. Save it as UTF-8.") from None
    except ijson.JSONError as error:
        raise Invalid(f"{part.name}: is not valid JSON before byte {position:,} ({_cause(error)}).") from None
    except (*DAMAGE, ValueError):
        raise Invalid(f"{part.name}: the ZIP archive is damaged. Download it again.") from None
    except OSError as error:
        raise Invalid(f"{part.name}: cannot be read ({error.strerror or error}).") from None
    if not decoder.started:
        raise Invalid(f"{part.name}: is empty.")
    if builder.is_open:
        raise Invalid(f"{part.name}: is cut short: the JSON breaks off after {position:,} bytes. Download it again.")


def _cause(error: Exception) -> str:
    """The parser's first line only: the others quote the file, which may hold anything."""
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    return message.splitlines()[0].partition(": ")[2].rstrip(".") or "unexpected text"


class _Builder:
    """Builds values from the parser's events. ijson's own builder has no bound on depth or size."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[Any] = []
        self._key = ""
        self._streamed: list[object] | None = None
        """The list whose elements are handed out instead of kept."""
        self._values = 0
        self._since = 0

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def take(self, events: list[tuple[str, Any]], position: int) -> Iterator[Item]:
        opened = self._open
        for event, value in events:
            if event == "map_key":
                self._key = value
            elif event == "end_map" or event == "end_array":
                done = opened.pop()
                if done is not self._streamed and (not opened or opened[-1] is self._streamed):
                    self._values, self._since = 0, position
                    holds_list = not opened and type(done) is dict and any(done.get(key) == [] for key in _LISTS)
                    yield Item(done, position, opened[0] if len(opened) == 2 else None, holds_list)
            else:
                self._add(event, value)
        if self._values > limits.IMPORT_CONVERSATION_VALUES:
            raise self._too_large(f"has more than the limit of {limits.IMPORT_CONVERSATION_VALUES:,} values")
        if position - self._since > limits.IMPORT_CONVERSATION_BYTES:
            raise self._too_large(f"is larger than the limit of {limits.IMPORT_CONVERSATION_BYTES // 2**20} MB")

    def _add(self, event: str, value: Any) -> None:
        opened = self._open
        opens = event == "start_map" or event == "start_array"
        if opens:
            value = {} if event == "start_map" else []
        self._values += 1
        parent = opened[-1] if opened else None
        if type(parent) is dict:
            parent[self._key] = value
        elif parent is not None and parent is not self._streamed:
            parent.append(value)
        if not opens:
            return
        if event == "start_array" and (
            not opened or (len(opened) == 1 and type(parent) is dict and self._key in _LISTS)
        ):
            self._streamed = value
        opened.append(value)
        if len(opened) > limits.IMPORT_DEPTH:
            raise TooLarge(f"{self._name}: is nested deeper than the limit of {limits.IMPORT_DEPTH} levels.")

    def _too_large(self, how: str) -> TooLarge:
        return TooLarge(f"{self._name}: the conversation near byte {self._since:,} {how}.")
