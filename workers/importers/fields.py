"""Reads fields of an export that may be missing, null or of another type."""

from collections.abc import Mapping
from datetime import UTC, datetime

from prompt_layers import limits
from prompt_layers.language.words import fold

Fields = Mapping[str, object]

_YEAR_2000 = 946_684_800
_YEAR_2100 = 4_102_444_800


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def keyword_of(value: object) -> str:
    """A role or a type, which decides whether a message comes in at all, however it is spelt."""
    return fold(text_of(value)[:64]).strip().rstrip(".")


def is_set(flag: object) -> bool:
    return flag == 1 or keyword_of(flag) in ("true", "yes", "1")


def id_of(*candidates: object) -> str | None:
    """The first that can serve as one."""
    for candidate in candidates:
        text = str(candidate) if type(candidate) is int else text_of(candidate)
        if 0 < len(text) <= limits.ID_CHARS:
            return text
    return None


def title_of(value: object) -> str | None:
    """None for the stand-ins that the chat apps give, so that a real one is made."""
    title = text_of(value).strip()
    return None if title.lower() in ("", "new chat", "untitled") else title


def time_of(*candidates: object) -> float | None:
    """The first that is a time: ISO 8601, or seconds, milli-, micro- or nanoseconds since the epoch."""
    for candidate in candidates:
        seconds = _number(candidate)
        for scale in (1, 1e3, 1e6, 1e9):
            if seconds is not None and _YEAR_2000 * scale <= seconds < _YEAR_2100 * scale:
                return seconds / scale
    return None


def _number(value: object) -> float | None:
    if isinstance(value, int | float):
        return value
    try:
        return float(text_of(value))
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text_of(value).strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def branch(parents: Mapping[str, str | None], times: Mapping[str, float | None], current: str | None) -> list[str]:
    """The ids from the root of a tree of messages to `current`, or else to its newest leaf."""
    if current not in parents:
        inner = set(parents.values())
        leaves = [node for node in parents if node not in inner] or list(parents)
        current = max(reversed(leaves), key=lambda leaf: times.get(leaf) or 0, default=None)
    path: dict[str, None] = {}
    while current is not None and current in parents and current not in path:
        path[current] = None
        current = parents[current]
    return list(reversed(path))


def without_blocks(text: str, opening: str, closing: str) -> str:
    """A block that is never closed stays."""
    parts: list[str] = []
    position = 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        parts.append(text[position:start])
        position = end + len(closing)
    return "".join(parts) + text[position:]
