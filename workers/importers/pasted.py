"""The memories in a text that was copied from another assistant: its settings page, or its answer in a chat."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from prompt_layers import limits
from prompt_layers.errors import Invalid
from prompt_layers.language.words import sentences, storable
from prompt_layers.operations.facts.pasting import Pasted

_DECORATION = re.compile(r"```\w*|[\W_]+")
_HEADING = re.compile(r"#{1,6} .*|([*_]{1,2})[^*_]+\1:?|.*[:：][*_]*")
_BULLET = re.compile(r"\A(?:[-*•–·]|\d{1,3}[.)])\s+")
_DATE = re.compile(r"\A\[(?:(?P<day>\d{4}-\d\d-\d\d)|unknown|no date|date unknown)\][\s.:–—-]*", re.IGNORECASE)
_ROW = re.compile(r"\|.*\|")
_TABLE_RULE = re.compile(r"(?=.*\|)[\s|:]*-[\s|:-]*")
_FEW_WORDS = re.compile(r"(?!I )[^\W\d_]+(?: (?:& )?[^\W\d_]+){0,2}")
_USUAL_HEADING = re.compile(
    r"(?:(?:about (?:me|you)|background|career|details|education|family|goals|health|hobbies|home|info(?:rmation)?"
    r"|instructions|interests|memories|other|personal|pets|preferences|projects|skills|work|and|&) ?)+",
    re.IGNORECASE,
)
_PROSE_SENTENCES = 3
"""A line with so many is a paragraph, of which each sentence is a memory."""


@dataclass(frozen=True, slots=True)
class PastedText:
    memories: list[Pasted]
    others: list[str]
    """Headings, and the assistant's own remarks around the list."""


def read_pasted(text: str, now: float) -> PastedText:
    all_lines = [line for line in map(str.strip, storable(text).splitlines()) if line]
    table_heads = {line for line, following in pairwise(all_lines) if "|" in line and _TABLE_RULE.fullmatch(following)}
    lines = [line for line in all_lines if not _DECORATION.fullmatch(line)]
    headings = table_heads | {line for line, following in pairwise([*lines, ""]) if _is_bare_heading(line, following)}
    listed = [at for at, line in enumerate(lines) if _BULLET.match(line) or _DATE.match(line)]
    statements = [line for line in lines if not (_is_remark(line) or line in headings or _ROW.fullmatch(line))]
    is_list = bool(listed) and 2 * len(listed) >= len(statements)
    found = PastedText([], [])
    for at, line in enumerate(lines):
        is_row = _ROW.fullmatch(line)
        words = _row_as_text(line) if is_row else _BULLET.sub("", line)
        is_around_list = is_list and not is_row and not listed[0] <= at <= listed[-1]
        if is_around_list or line in headings or _is_remark(words):
            found.others.append(words.strip("#*_ "))
        else:
            found.memories.extend(_memories_in(words.replace("**", ""), now))
    if len(found.memories) > limits.PASTED_MEMORIES:
        raise Invalid(f"That is {len(found.memories):,} memories. Paste at most {limits.PASTED_MEMORIES} at a time.")
    return found


def _is_remark(line: str) -> bool:
    return bool(_HEADING.fullmatch(line)) or line.endswith(("?", "？"))


def _is_bare_heading(line: str, following: str) -> bool:
    """One without any markup. A few words may also be a memory, as "Likes tea" is, so the next line decides."""
    if not (line[0].isupper() and _FEW_WORDS.fullmatch(line)):
        return False
    opens_list = _BULLET.match(following) or _DATE.match(following) or _ROW.fullmatch(following)
    opens_prose = " " not in line and following.endswith(".")
    return bool(_USUAL_HEADING.fullmatch(line) or opens_list or opens_prose)


def _row_as_text(row: str) -> str:
    """`| Pet | Cat |` becomes "Pet: Cat". A row's running number is dropped."""
    cells = [cell for cell in (each.strip("* \t") for each in row.split("|")) if cell]
    if len(cells) > 1 and cells[0].isdecimal() and len(cells[0]) <= 3:
        cells = cells[1:]
    name, *values = cells
    return f"{name.rstrip(':')}: {', '.join(values)}" if values else name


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
