"""The messages of a chat request, to and from JSON.

Clients resend their whole history with each turn. Its middle mostly goes upstream as the bytes that came.
"""

import re
import secrets
from functools import cache
from typing import Literal

import msgspec
import orjson

from prompt_layers.errors import Invalid
from proxy.wire.codec import LARGE, Json, as_object, dumps, loads

FIRST, LAST = 6, 9
"""How many messages are parsed at each end."""
_FEWEST_BYTES = 2**13
_FEWEST_UNREAD = FIRST + LAST
_SAMPLE_BYTES = 1_000
_FRAME_BYTES = len('{"role":"user","content":""},')
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9 ]*")
_BETWEEN = re.compile(rb'\}\s*+,\s*+(?=\{\s*+")')
_GAP = secrets.randbits(62)
"""Stands for the middle while the rest is parsed. No client can put it elsewhere, as none knows it."""


class _Message(msgspec.Struct, gc=False):
    role: Literal["user", "assistant", "system", "developer", "tool"]


_messages = msgspec.json.Decoder(list[_Message]).decode
_value = msgspec.json.Decoder().decode


class Unread:
    """Stands in `messages` for a run of messages that have a usual role, and no typed parts or tool calls."""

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
    start, end = _guess_middle(data)
    middle = data[start:end]
    # An image takes more tokens than its URL has bytes. Looking for the bracket is quicker.
    if not middle or (b"[" in middle and b'"type"' in middle):
        return None
    try:
        # If the middle and the rest each parse as they should, the guess was right.
        if (count := len(_messages(b"[%b]" % middle))) < _FEWEST_UNREAD:
            return None
        body = as_object(_value(b"%b%d%b" % (data[:start], _GAP, data[end:])))
        messages = body.get("messages")
        if not isinstance(messages, list) or len(messages) != FIRST + 1 + LAST or messages.pop(FIRST) != _GAP:
            return None
        checked(messages)
        if not middle.isascii():
            middle.decode()
    except (msgspec.DecodeError, UnicodeError, RecursionError, Invalid):
        return None
    messages.insert(FIRST, Unread(middle, count, _chars_in(middle, count)))
    return body


def _guess_middle(data: bytes) -> tuple[int, int]:
    """Where it starts and ends, since the parser tells no positions. Inside a text, these quotes would be escaped."""
    first, last = 0, len(data)
    for _ in range(FIRST):
        first = data.find(b'"role"', first + 1)
    for _ in range(LAST + 1):
        last = data.rfind(b'"role"', 0, last)
    if 0 < first < last and (before := _BETWEEN.search(data, first)) and (after := _BETWEEN.search(data, last)):
        return before.end(), after.start() + 1
    return 0, 0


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
