"""Relative dates as absolute ones, and when a fact ends."""

import re
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from prompt_layers.language.rules import Calendar, DateEntry, Language, Languages, language_of, plain
from prompt_layers.language.speech import without_quotations
from prompt_layers.zones import zone_of

_DAYS = {"day": 1, "week": 7, "fortnight": 14}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_LEAP_YEAR = 2000


@dataclass(frozen=True, slots=True)
class Dated:
    text: str
    expires_at: float | None


@dataclass(frozen=True, slots=True)
class _Span:
    unit: str
    first: date
    last: date


def resolve_dates(
    text: str, said_at: float, timezone: str | None, languages: Languages | None = None, *, is_change: bool = False
) -> Dated:
    """A fact ends with the last day that it names, unless it tells of the past, a habit or a lasting change.

    `is_change` says that it tells of such a change, whatever its words.
    """
    language = language_of(plain(text), languages)
    if not language.date_cue.search(plain(text)):
        return Dated(text, None)
    view, zone = plain(without_quotations(text)), zone_of(timezone)
    try:
        today = datetime.fromtimestamp(said_at, zone).date()
    except (OverflowError, OSError, ValueError):
        return Dated(text, None)
    ends: list[date] = []
    for entry, match in reversed(_mentions(text, view, language)):
        if reading := _read(entry, match, today, language, is_change):
            words, end = reading
            if words is not None:
                words = words[0].upper() + words[1:] if match.start() == 0 else words
                text = text[: match.start()] + words + text[match.end() :]
            ends += [end] if end else []
    return Dated(text, datetime.combine(max(ends), time(23, 59, 59), zone).timestamp() if ends else None)


def _mentions(text: str, view: str, language: Language) -> list[tuple[DateEntry, re.Match[str]]]:
    """From left to right, and the longest of those that overlap."""
    every = zip(language.calendar.times, language.times.patterns, strict=True)
    found = [(entry, match) for entry, pattern in every for match in pattern.finditer(view)]
    chosen: list[tuple[DateEntry, re.Match[str]]] = []
    for entry, match in sorted(found, key=lambda each: (each[1].start(), -each[1].end())):
        words = text[match.start() : match.end()]
        title = entry.kind == "period" and match.start() > 0 and words.istitle() and text[match.start() - 2] not in ".!"
        if not title and (not chosen or chosen[-1][1].end() <= match.start()):
            chosen.append((entry, match))
    return chosen


def _read(
    entry: DateEntry, match: re.Match[str], today: date, language: Language, is_change: bool
) -> tuple[str | None, date | None] | None:
    """The words to put in the mention's place, and the fact's last day. None if it names no single time."""
    view = match.string
    before, after = view[: match.start()], view[match.end() :]
    until = bool(language["dates.until"].search(before) or language["dates.until_after"].match(after))
    since = not until and bool(language["dates.since"].search(before) or language["dates.since_after"].match(after))
    past = not until and bool(language["dates.past"].search(view))
    one_off = bool(language["dates.one_off"].search(view))
    floating = entry.if_one_off or entry.kind == "weekday"
    if floating and language["dates.recurring"].search(view):
        return None
    if entry.if_one_off and not (until or one_off or (entry.kind == "weekday" and (past or since))):
        return None
    if past and not one_off and entry.kind in ("duration", "point") and entry.sign > 0 and entry.if_one_off:
        return None
    try:
        span = _span(entry, match, today, language.calendar, backwards=past and not one_off)
    except (OverflowError, ValueError):
        return None

    over = span.last < today or (past and not one_off and span.first <= today)
    lasting = since or over or is_change or bool(language["dates.change"].search(view))
    end = span.last if until or not lasting else None
    bare = until or since or bool(language["dates.governed"].search(f"{before}\n{after}"))
    if entry.kind == "date" and (match.groupdict().get("year") or not (until or end)):
        return None, end
    if until and span.last > span.first:
        span = _Span("day", span.last, span.last)
    return _words(entry, match, span, language.calendar, bare=bare), end


def _words(entry: DateEntry, match: re.Match[str], span: _Span, calendar: Calendar, *, bare: bool) -> str | None:
    unit = "duration" if entry.kind in ("duration", "rest") else span.unit
    form = (calendar.bare_formats.get(unit) if bare or entry.kind == "date" else None) or calendar.formats.get(unit)
    if form is None:
        return None
    first, last = span.first.isoformat(), span.last.isoformat()
    return form.format(
        first=first, last=last, month=first[:7], year=first[:4], part=match.groupdict().get("part") or ""
    )


def _span(entry: DateEntry, match: re.Match[str], today: date, calendar: Calendar, *, backwards: bool) -> _Span:
    groups = {name: words for name, words in match.groupdict().items() if words}
    if entry.kind == "date":
        return _date(groups, today, calendar, backwards=backwards)
    if "weekday" in groups:
        weekday = _position(groups["weekday"], calendar.weekdays) - 1
        ahead = weekday - today.weekday()
        if entry.kind == "weekday_of_week":
            ahead += 7 * entry.sign
        elif entry.sign < 0 or (backwards and entry.sign == 0):
            ahead = -(-ahead % 7 or 7)
        else:
            ahead = ahead % 7 or 7 * entry.sign
        return _period("day", today + timedelta(ahead))
    unit = entry.unit
    if "unit" in groups:
        unit = next(name for name, pattern in calendar.units.items() if re.fullmatch(pattern, groups["unit"]))
    day = _shift(today, unit, entry.sign * (_position(groups["n"], calendar.numbers) if "n" in groups else 1))
    if entry.kind == "duration":
        return _Span("day", today, day)
    return _period("day" if entry.kind == "point" and unit in _DAYS else unit, day)


def _date(groups: dict[str, str], today: date, calendar: Calendar, *, backwards: bool) -> _Span:
    month = _position(groups["month"], calendar.months) if "month" in groups else None
    # A month without a day lies ahead until its last day, and behind from its first.
    day = int(groups.get("day", 1 if backwards else 31))
    if "year" in groups:
        found = _day_or_last(int(groups["year"]), today.month if month is None else month, day)
    else:
        found = nearest_date(today, day, month, backwards=backwards)
    return _period("day" if "day" in groups else "month", found)


def nearest_date(today: date, day: int, month: int | None = None, *, backwards: bool = False) -> date:
    """The first such date from today on, or the last one up to today.

    A month or year that lacks the day is skipped. A day that its month never has (31 April) is the month's last day.
    """
    never_exists = month is not None and day > monthrange(_LEAP_YEAR, month)[1]
    first = date(today.year, today.month if month is None else month, 1)
    while True:
        found = _day_or_last(first.year, first.month, day)
        in_direction = found <= today if backwards else found >= today
        if in_direction and (found.day == day or never_exists):
            return found
        first = _shift(first, "month" if month is None else "year", -1 if backwards else 1)


def _day_or_last(year: int, month: int, day: int) -> date:
    if day > 31:
        raise ValueError(f"No month has a day {day}.")
    return date(year, month, min(day, monthrange(year, month)[1]))


def _position(word: str, names: Sequence[str]) -> int:
    if word.isdigit():
        return int(word)
    if found := [at for at, pattern in enumerate(names, 1) if re.fullmatch(pattern, word)]:
        return found[0]
    raise ValueError(word)


def _shift(day: date, unit: str, count: int) -> date:
    if unit not in _MONTHS:
        return day + timedelta(count * _DAYS.get(unit, 7))
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _period(unit: str, day: date) -> _Span:
    """The calendar day, weekend, week, month, quarter or year around a day."""
    if unit in _MONTHS:
        first = date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1)
        return _Span(unit, first, _shift(first, unit, 1) - timedelta(1))
    if unit == "day":
        return _Span(unit, day, day)
    monday = day - timedelta(day.weekday())
    return _Span(unit, monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))
