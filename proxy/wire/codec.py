"""JSON in and out, without loss: big integers and halves of emojis survive, and no body holds up other requests."""

import asyncio
import json
import math
from typing import Any, NoReturn

import msgspec
import orjson
from starlette.types import Receive

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge

Json = dict[str, Any]

LARGE = 2**19
"""Work on more bytes than this leaves the event loop."""
_SLICE = 2**18
_decode = msgspec.json.Decoder().decode  # orjson would round an integer past 64 bits


def loads(data: bytes) -> Any:
    """Raises ValueError."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # The standard library accepts lone surrogates and byte-order marks, and says where an error is.
            return json.loads(data, parse_constant=_refuse, parse_float=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: object, *, mend: bool = False) -> bytes:
    """Half an emoji is written as its escape, or with `mend`, as a question mark."""
    try:
        return orjson.dumps(value)
    except TypeError:
        pass
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(
            errors="replace" if mend else "backslashreplace"
        )
    except RecursionError:
        raise Invalid("The body is nested too deeply.") from None


def object_in(data: bytes) -> Json | None:
    try:
        value = loads(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


async def read_bytes(receive: Receive) -> bytes:
    pieces: list[bytes] = []
    size = 0
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        size += len(pieces[-1])
        if size > limits.BODY_BYTES:
            raise TooLarge(f"The body is larger than {limits.BODY_BYTES // 2**20} MB.")
        if not message.get("more_body"):
            return b"".join(pieces)
    raise Invalid("The body broke off.")


async def parse_object(data: bytes) -> Json:
    # A parser holds the interpreter for as long as it runs, even in a thread, so its work is bounded beforehand.
    if len(data) > limits.BODY_VALUES and await asyncio.to_thread(_values, data) > limits.BODY_VALUES:
        raise TooLarge(f"The body has more than {limits.BODY_VALUES:,} JSON values.")
    try:
        value = loads(data)
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise Invalid(f"The body is not valid JSON: {cause}.") from None
    if not isinstance(value, dict):
        raise Invalid("The body must be a JSON object.")
    return value


def _values(data: bytes) -> int:
    """The commas and opening brackets outside strings, counted in slices between which other threads run."""
    count = 0
    inside = False
    carried = b""
    for start in range(0, len(data), _SLICE):
        piece = (carried + data[start : start + _SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        carried = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        outside = b"".join(parts[inside::2])
        count += outside.count(b",") + outside.count(b"[") + outside.count(b"{")
        inside ^= len(parts) % 2 == 0
        if count > limits.BODY_VALUES:
            break
    return count


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is no JSON value")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is out of range")
    return number
