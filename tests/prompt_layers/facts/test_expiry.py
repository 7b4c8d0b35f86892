import random
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from prompt_layers.facts.expiry import Dated, nearest_date, resolve_dates
from tests.support.cases import table

WEDNESDAY = datetime(2026, 3, 11, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("text", "outcome"), table(Path(__file__).with_name("cases") / "dates.txt"))
def test_dates_become_absolute_and_only_time_bound_facts_end(text, outcome):
    resolved, _, last_day = outcome[0].partition(" @ ")
    dated = resolve_dates(text, WEDNESDAY, None)
    assert dated.text == (text if resolved == "=" else resolved)
    assert (dated.expires_at and datetime.fromtimestamp(dated.expires_at, UTC).isoformat()) == (
        f"{last_day}T23:59:59+00:00" if last_day else None
    )
    assert resolve_dates(dated.text, WEDNESDAY + 40 * 86400, None).text == dated.text


def test_a_change_outlasts_its_day_unless_it_names_an_end():
    assert resolve_dates("First day at the depot today.", WEDNESDAY, None, is_change=True).expires_at is None
    assert resolve_dates("On nights until Friday.", WEDNESDAY, None, is_change=True).expires_at


def test_the_day_is_the_users_own():
    dated = resolve_dates("I am off today.", WEDNESDAY, "Pacific/Auckland")
    end = datetime(2026, 3, 12, 23, 59, 59, tzinfo=ZoneInfo("Pacific/Auckland"))
    assert dated == Dated("I am off on 2026-03-12.", end.timestamp())


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "Europe", "\0"])
def test_an_unknown_zone_counts_as_utc(zone):
    assert resolve_dates("I am off today.", WEDNESDAY, zone) == resolve_dates("I am off today.", WEDNESDAY, "UTC")


@pytest.mark.parametrize(
    "text", ["I am away until 32 May.", "I am away until the 0th.", "I am away until 2026-19-45.", "Until 0000-01-01."]
)
def test_what_is_no_date_is_left_as_written(text):
    assert resolve_dates(text, WEDNESDAY, None) == Dated(text, None)


def test_a_far_end_does_not_overflow():
    assert resolve_dates("I am away until 9999-12-31.", WEDNESDAY, "America/Lima").text.endswith("9999-12-31.")


@pytest.mark.parametrize("year", [2027, 2028])
def test_until_the_nth_ends_on_the_next_such_day_whenever_it_is_said(year):
    chance = random.Random(year)
    days = [date(year, 1, 1) + timedelta(number) for number in range(366 + 62)]
    for at, today in enumerate(day for day in days if day.year == year):
        for number in range(1, 32):
            zone = ZoneInfo(chance.choice(["UTC", "Pacific/Auckland", "America/Los_Angeles", "Asia/Kathmandu"]))
            said_at = datetime.combine(today, time(chance.randrange(24), chance.randrange(60)), zone).timestamp()
            ending = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
            dated = resolve_dates(f"I am away until the {number}{ending}.", said_at, zone.key)
            expected = next(day for day in days[at:] if day.day == number)
            assert dated.text == f"I am away until {expected}.", today
            assert dated.expires_at >= said_at
            assert datetime.fromtimestamp(dated.expires_at, zone).date() == expected


@pytest.mark.parametrize(
    ("today", "day", "month", "ahead", "behind"),
    [
        ("2026-04-10", 31, None, "2026-05-31", "2026-03-31"),
        ("2026-01-31", 30, None, "2026-03-30", "2026-01-30"),
        ("2026-03-11", 30, None, "2026-03-30", "2026-01-30"),
        ("2026-03-31", 31, None, "2026-03-31", "2026-03-31"),
        ("2026-03-11", 29, 2, "2028-02-29", "2024-02-29"),
        ("2028-03-01", 29, 2, "2032-02-29", "2028-02-29"),
        ("2099-01-01", 29, 2, "2104-02-29", "2096-02-29"),
        ("2026-04-10", 31, 4, "2026-04-30", "2025-04-30"),
        ("2027-06-01", 30, 2, "2028-02-29", "2027-02-28"),
    ],
)
def test_the_nearest_date_in_either_direction_is_one_that_exists(today, day, month, ahead, behind):
    said_on = date.fromisoformat(today)
    assert str(nearest_date(said_on, day, month)) == ahead
    assert str(nearest_date(said_on, day, month, backwards=True)) == behind
