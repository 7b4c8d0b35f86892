"""The messages of a chat request, to and from JSON.

Clients resend their whole history with each turn. Its middle mostly goes upstream as the bytes that came.
"""

import re
from functools import cache

import msgspec
import orjson

from prompt_layers.errors import Invalid
from proxy.wire.codec import LARGE, Json, dumps, loads

FIRST, LAST = 6, 9
"""How many messages are parsed at each end."""
_FEWEST_BYTES = 2**13
_FEWEST_MESSAGES = 2 * (FIRST + LAST)
_SAMPLE_BYTES = 1_000
_FRAME_BYTES = len('{"role":"user","content":""},')
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9 ]*")
_COMMA = re.compile(rb"\s*,\s*")


class _History(msgspec.Struct):
    messages: list[msgspec.Raw]


_history = msgspec.json.Decoder(_History).decode
_value = msgspec.json.Decoder().decode


class Unread:
    """Stands in `messages` for a run of messages that are JSON objects, without typed parts or tool calls."""

    def __init__(self, data: bytes, count: int, chars: int) -> None:
        self.data, self.count = data, count
        self.chars = chars
        """An estimate of the length of their texts."""
        self.messages: list[Json] | None = None

    def read(self) -> list[Json]:
        if self.messages is None:
            try:
                self.messages = loads(b"[%b]" % self.data)
            except ValueError:
                raise Invalid(
                    "A message in the history holds a number out of range, or is nested too deeply."
                ) from None
        return self.messages

    def may_hold(self, phrase: str) -> bool:
        return _plainest_part(phrase) in self.data


def skim(data: bytes) -> Json | None:
    """A chat request with an `Unread` among its messages. None if it is better, or must be, parsed whole."""
    # What is read later is read on the event loop, so it must be little.
    if not _FEWEST_BYTES <= len(data) <= LARGE:
        return None
    try:
        entries = _history(data).messages
        if len(entries) < _FEWEST_MESSAGES or not (found := _middle(data, entries)):
            return None
        start, middle = found
        body: Json = _value(b"%bnull%b" % (data[:start], data[start + len(middle) :]))
        messages = body["messages"]
        # The same run of bytes might have stood somewhere else.
        if len(messages) != FIRST + 1 + LAST or messages.pop(FIRST) is not None:
            return None
        checked(messages)
        if not middle.isascii():
            middle.decode()
    except (msgspec.DecodeError, UnicodeError, RecursionError, Invalid):
        return None
    count = len(entries) - FIRST - LAST
    messages.insert(FIRST, Unread(middle, count, _chars_in(middle, count)))
    return body


def _middle(data: bytes, entries: list[msgspec.Raw]) -> tuple[int, bytes] | None:
    """Where the messages between the two ends start, and their bytes. The parser tells no positions."""
    start = data.find(entries[FIRST], sum(map(len, entries[:FIRST])))
    comma, between = _COMMA.match(data, start + len(entries[FIRST])), entries[FIRST:-LAST]
    # One wide gap must not be multiplied by the number of messages.
    if not comma or len(comma[0]) * len(between) > len(data):
        return None
    if {memoryview(entry)[0] for entry in between} != {ord("{")}:
        return None
    middle = comma[0].join(between)
    # An image takes more tokens than its URL has bytes. Looking for the bracket is quicker.
    has_parts = b"[" in middle and b'"type"' in middle
    return (start, middle) if data.startswith(middle, start) and not has_parts else None


def checked(messages: object) -> list[Json]:
    if not isinstance(messages, list) or not messages:
        raise Invalid("`messages` must be a list of at least one message.")
    if set(map(type, messages)) != {dict}:
        raise Invalid("Each entry of `messages` must be an object with a `role` and a `content`.")
    return messages


def unskimmed(body: Json) -> Json:
    if not isinstance(messages := body.get("messages"), list) or Unread not in map(type, messages):
        return body
    return body | {"messages": [m for each in messages for m in (each.read() if type(each) is Unread else (each,))]}


def dumps_request(body: Json) -> bytes:
    try:
        return orjson.dumps(body, lambda unread: orjson.Fragment(unread.data))
    except TypeError:
        return dumps(unskimmed(body))


def _chars_in(middle: bytes, count: int) -> int:
    """By a sample, since a character takes one to twelve bytes, with the script and the client's way of escaping."""
    sample = middle[:_SAMPLE_BYTES]
    chars = len(sample.decode(errors="ignore")) - sample.count(b"\\") - 4 * sample.count(b"\\u")
    return max(len(middle) * chars // len(sample) - _FRAME_BYTES * count, 0)


@cache
def _plainest_part(phrase: str) -> bytes:
    """What stands in the JSON of any text that holds the phrase."""
    return str(max(_NEVER_ESCAPED.findall(phrase), key=len)).encode()
