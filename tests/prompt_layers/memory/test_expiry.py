from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from prompt_layers.memory.expiry import Dated, resolve_dates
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


def test_the_day_is_the_users_own():
    dated = resolve_dates("I am off today.", WEDNESDAY, "Pacific/Auckland")
    end = datetime(2026, 3, 12, 23, 59, 59, tzinfo=ZoneInfo("Pacific/Auckland"))
    assert dated == Dated("I am off on 2026-03-12.", end.timestamp())


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "Europe", "\0"])
def test_an_unknown_zone_counts_as_utc(zone):
    assert resolve_dates("I am off today.", WEDNESDAY, zone) == resolve_dates("I am off today.", WEDNESDAY, "UTC")


@pytest.mark.parametrize("text", ["I am away until 31 February.", "I am away until 2026-19-45.", "Until 0000-01-01."])
def test_an_impossible_date_is_left_as_written(text):
    assert resolve_dates(text, WEDNESDAY, None) == Dated(text, None)


def test_a_far_end_does_not_overflow():
    assert resolve_dates("I am away until 9999-12-31.", WEDNESDAY, "America/Lima").text.endswith("9999-12-31.")
