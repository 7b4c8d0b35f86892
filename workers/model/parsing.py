"""Reading a model's answer leniently: reasoning, fences, prose around the JSON, and JSON that was cut off."""

import json
import re

from pydantic_core import from_json

_READ_CHARS = 100_000
_STARTS = 20
_THOUGHT = re.compile(
    r"\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*\Z", re.DOTALL | re.IGNORECASE
)
_TRAILING_COMMA = re.compile(r",\s{0,40}(?=[}\]])")


def parse(answer: str, *wanted: str) -> dict[str, object] | None:
    """The first object that has one of the wanted keys. A bare list of objects counts as the first key's value.

    Of cut JSON, every value that was complete is kept.
    """
    text = _THOUGHT.sub("", answer[-_READ_CHARS:])
    for _, start in zip(range(_STARTS), re.finditer(r"\{|\[\s*\{", text), strict=False):
        found = _value(text[start.start() :])
        if (
            isinstance(found, list)
            and found
            and not any(isinstance(each, dict) and wanted[0] in each for each in found)
        ):
            return {wanted[0]: found}
        if isinstance(found, dict) and any(key in found for key in wanted):
            return found
    return None


def _value(text: str) -> object:
    for variant in (text, _TRAILING_COMMA.sub("", text)):
        try:
            return json.JSONDecoder(strict=False).raw_decode(variant)[0]
        except (ValueError, RecursionError):
            continue
    try:
        return from_json(text.partition("```")[0].encode(errors="replace"), allow_partial=True)
    except ValueError:
        return None
