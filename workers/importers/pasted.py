"""The memories in a text that was copied from another assistant: its settings page, or its answer in a chat."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from prompt_layers import limits
from prompt_layers.errors import Invalid
from prompt_layers.language.words import sentences, storable
from prompt_layers.operations.facts.pasting import Pasted

_DECORATION = re.compile(r"```\w*|[\W_]+")
_HEADING = re.compile(r"#{1,6} .*|([*_]{1,2})[^*_]+\1:?|.*[:：][*_]*")
_BULLET = re.compile(r"\A(?:[-*•–·]|\d{1,3}[.)])\s+")
_DATE = re.compile(r"\A\[(?:(?P<day>\d{4}-\d\d-\d\d)|unknown|no date|date unknown)\][\s.:–—-]*", re.IGNORECASE)
_PROSE_SENTENCES = 3
"""A line with so many is a paragraph, of which each sentence is a memory."""


@dataclass(frozen=True, slots=True)
class PastedText:
    memories: list[Pasted]
    others: list[str]
    """Headings, and the assistant's own remarks around the list."""


def read_pasted(text: str, now: float) -> PastedText:
    lines = [line for line in map(str.strip, storable(text).splitlines()) if line and not _DECORATION.fullmatch(line)]
    listed = [at for at, line in enumerate(lines) if _BULLET.match(line) or _DATE.match(line)]
    is_list = bool(listed) and 2 * len(listed) >= sum(not _is_remark(line) for line in lines)
    found = PastedText([], [])
    for at, line in enumerate(lines):
        words = _BULLET.sub("", line)
        is_around_list = is_list and not listed[0] <= at <= listed[-1]
        if is_around_list or _is_remark(words):
            found.others.append(words.strip("#*_ "))
        else:
            found.memories.extend(_memories_in(words.replace("**", ""), now))
    if len(found.memories) > limits.PASTED_MEMORIES:
        raise Invalid(f"That is {len(found.memories):,} memories. Paste at most {limits.PASTED_MEMORIES} at a time.")
    return found


def _is_remark(line: str) -> bool:
    return bool(_HEADING.fullmatch(line)) or line.endswith(("?", "？"))


def _memories_in(line: str, now: float) -> list[Pasted]:
    dated = _DATE.match(line)
    said_at = _time_of(dated["day"], now) if dated and dated["day"] else None
    line = _DATE.sub("", line)
    parts = sentences(line)
    if len(parts) < _PROSE_SENTENCES and len(line) <= limits.FACT_CHARS:
        parts = [line]
    return [Pasted(part, said_at) for part in parts if part]


def _time_of(day: str, now: float) -> float | None:
    """Noon, which is the same day in nearly all zones."""
    try:
        seconds = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return seconds if 0 < seconds < now else None
