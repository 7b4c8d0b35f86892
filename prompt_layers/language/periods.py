"""The time that a query names: "last week", "прошлой весной", "2023年5月"."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from prompt_layers.language.search_rules import UNITS, TimePhrase, TimeWords, Unit, language
from prompt_layers.zones import zone_of

DAY = 86_400
YEARS_TRIED = 10
"""How far back "in June" may lie."""
_UNIT_DAYS: dict[Unit, int] = {"day": 1, "week": 7, "month": 31, "year": 366}

Days = tuple[date, date]


@dataclass(frozen=True, slots=True)
class Period:
    start: float
    end: float
    slack: float = 0
    """How long after its end a message may still be meant: people tell of a thing after it happened."""


@dataclass(frozen=True, slots=True)
class NamedTime:
    periods: tuple[Period, ...]
    """Its readings, the likeliest first."""
    phrase: str
    rest: str
    """The query without it."""
    relative: bool
    """It counts from today, so the same words in an older message meant another time."""


def find_time(text: str, now: float, timezone: str | None = None) -> NamedTime | None:
    """`text` is folded. Seasons are those of the northern hemisphere, and weeks start on Monday."""
    zone = zone_of(timezone)
    today = datetime.fromtimestamp(now, zone).date()
    for pattern, phrase, names in language().times:
        if not (match := pattern.search(text)):
            continue
        said = {name: names.number(name, value) for name, value in match.groupdict().items() if value}
        try:
            readings = [days for days in _readings(phrase, said, today) if days[0] <= today]
        except (ValueError, OverflowError):  # 31 February; 999 years ago
            readings = []
        if not readings:
            # The future is a topic, not a time at which something was said.
            return None
        relative = not {"year", "month"} & said.keys() or phrase.back is not None
        periods = [_period(days, zone, relative) for days in readings]
        head, periods = _bounded(text[: match.start()], names, periods)
        return NamedTime(tuple(periods), match.group(), f"{head} {text[match.end() :]}".strip(), relative)
    return None


def _readings(phrase: TimePhrase, said: dict[str, int], today: date) -> list[Days]:
    if {"year", "month", "season"} & said.keys():
        return _in_calendar(phrase, said, today)
    if weekday := said.get("weekday", phrase.weekday):
        first = today - timedelta(today.isoweekday() - weekday, weeks=phrase.weeks_back or 0)
        if first + timedelta(phrase.days if phrase.back else 0) > today:
            first -= timedelta(weeks=1)
        return [(first, first + timedelta(phrase.days))]
    unit = phrase.unit or UNITS[said["unit"] - 1]
    if phrase.back is not None:
        return [_units_back(unit, phrase.back, today)]
    length = _UNIT_DAYS[unit]
    then = today - timedelta(length * said.get("count", phrase.count or 1))
    if phrase.rolling:
        return [(then, today + timedelta(1))]
    # Nobody means "two months ago" to the day.
    blur = timedelta(max(length // 2, min((today - then).days // 3, 2)))
    return [(then - blur, then + blur + timedelta(1))]


def _in_calendar(phrase: TimePhrase, said: dict[str, int], today: date) -> list[Days]:
    def within(year: int) -> Days:
        if "day" in said and "month" in said:
            first = date(year, said["month"], said["day"])
            return first, first + timedelta(1)
        if "month" in said:
            first = date(year, said["month"], 1)
            return first, _month(year, first.month + 1)
        if "season" in said:
            return _month(year, 3 * said["season"]), _month(year, 3 * said["season"] + 3)
        return date(year, 1, 1), date(year + 1, 1, 1)

    if "year" in said or phrase.years_back is not None:
        year = said.get("year", today.year - (phrase.years_back or 0))
        # The winter of a year may be the one that began in it, or the one that ended in it.
        return [within(year), within(year - 1)] if said.get("season") == 4 else [within(year)]
    past = [within(today.year - back) for back in range(YEARS_TRIED)]
    if phrase.back:
        # Said in autumn, "last spring" is this year's to some and last year's to others.
        return [days for days in past if days[1] <= today][:2]
    return [days for days in past if days[0] <= today][: 1 if "season" in said else None]


def _units_back(unit: Unit, back: int, today: date) -> Days:
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    if unit == "month":
        return _month(today.year, today.month - back), _month(today.year, today.month - back + 1)
    length = _UNIT_DAYS[unit]
    first = today - timedelta(back * length + (today.weekday() if unit == "week" else 0))
    return first, first + timedelta(length)


def _month(year: int, month: int) -> date:
    """`month` may lie outside 1 to 12."""
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)


def _period(days: Days, zone: tzinfo, relative: bool) -> Period:
    start, end = (datetime.combine(day, time(), zone).timestamp() for day in days)
    return Period(start, end, min(end - start, 14 * DAY) if relative else 14 * DAY)


def _bounded(head: str, names: TimeWords, periods: list[Period]) -> tuple[str, list[Period]]:
    """Takes the word before the phrase, such as "since", off `head` and applies it."""
    if word := re.search(names.since, head):
        periods = [Period(each.start, math.inf) for each in periods]
    elif word := re.search(names.before, head):
        # What happened "before 5 May" is often told on that very day.
        periods = [Period(-math.inf, each.end if each.end - each.start < 2 * DAY else each.start) for each in periods]
    else:
        word = re.search(names.lead, head)
    return head[: word.start() if word else None].rstrip(), periods
