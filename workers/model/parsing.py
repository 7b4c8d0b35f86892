"""Reading a model's answer leniently: reasoning, prose around the JSON, broken JSON, and items of the wrong shape."""

import contextlib
import re
from typing import TypeVar

import json_repair
import msgspec

T = TypeVar("T")

_READ_CHARS = 40_000
_STARTS = 5
_THOUGHT = re.compile(
    r"\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*\Z", re.DOTALL | re.IGNORECASE
)


def parse(answer: str, *wanted: str) -> dict[str, object] | None:
    """The first object that has one of the wanted keys. A bare list of objects counts as the first key's value."""
    text = _THOUGHT.sub("", answer[-_READ_CHARS:])
    for _, start in zip(range(_STARTS), re.finditer(r"\{|\[\s*\{", text), strict=False):
        try:
            found = json_repair.loads(text[start.start() :])
        except (ValueError, RecursionError):
            return None
        values = found if isinstance(found, list) else [found]
        for each in values:
            if isinstance(each, dict) and any(key in each for key in wanted):
                return each
        if values and start.group().startswith("["):
            return {wanted[0]: values}
    return None


def items(listed: object, kind: type[T], most: int) -> list[T]:
    """Those of a list in the answer that have the shape of `kind`. A null counts as not given."""
    found = []
    for each in listed[:most] if isinstance(listed, list) else ():
        if isinstance(each, dict):
            with contextlib.suppress(msgspec.ValidationError, UnicodeError):
                given = {name: _unescaped(value) for name, value in each.items() if value is not None}
                found.append(msgspec.convert(given, kind))
    return found


def _unescaped(value: object) -> object:
    """Templates print stored text with this stand-in for "<"."""
    return value.replace("‹", "<") if isinstance(value, str) else value
