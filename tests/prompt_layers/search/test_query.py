import math
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_layers.search import passages
from prompt_layers.search.query import parse_query

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()  # a Wednesday


def day(moment):
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}" if math.isfinite(moment) else ""


@pytest.mark.parametrize(
    ("phrases", "start", "end"),
    [
        ("yesterday|last night|вчера|昨天", "2026-03-03", "2026-03-04"),
        ("the day before yesterday|позавчера|前天|on Monday", "2026-03-02", "2026-03-03"),
        ("last week|на прошлой неделе|上周|上个星期", "2026-02-23", "2026-03-02"),
        ("this week|на этой неделе|这周", "2026-03-02", "2026-03-09"),
        ("last weekend|в прошлые выходные|上周末", "2026-02-28", "2026-03-02"),
        ("last Friday|в прошлую пятницу|上周五", "2026-02-27", "2026-02-28"),
        ("last month|в прошлом месяце|上个月|in February", "2026-02-01", "2026-03-01"),
        ("last year|in 2025|в прошлом году|в 2025 году|去年", "2025-01-01", "2026-01-01"),
        ("last spring|spring 2025|прошлой весной|去年春天", "2025-03-01", "2025-06-01"),
        ("last winter|прошлой зимой", "2025-12-01", "2026-03-01"),
        ("in May 2023|in 2023-05|в мае 2023 года|2023年5月", "2023-05-01", "2023-06-01"),
        ("in December|last December|в декабре|十二月|去年12月", "2025-12-01", "2026-01-01"),
        ("on May 3rd, 2023|3 May 2023|2023-05-03|3 мая 2023|03.05.2023|2023年5月3日", "2023-05-03", "2023-05-04"),
        ("in the past two weeks|in the last 14 days|за последние две недели|最近两周", "2026-02-18", "2026-03-05"),
        ("three weeks ago|три недели назад|三周前", "2026-02-08", "2026-02-15"),
        ("since January|с января", "2026-01-01", ""),
        ("before 2025", "", "2025-01-01"),
    ],
)
def test_a_named_time_is_understood_and_leaves_the_topic(phrases, start, end):
    for phrase in phrases.split("|"):
        time = parse_query(f"roses {phrase}", NOW).time
        assert time, phrase
        assert (day(time.periods[0].start), day(time.periods[0].end), time.rest) == (start, end, "roses"), phrase


@pytest.mark.parametrize(
    "text",
    [
        "may I ask about the march of the penguins",
        "a spring in the mattress",
        "Spring Boot",
        "the last day of school",
        "my trip in May 2031",
        "port 2023 and ticket 2023-05-1234",
        "в майке",
        "我以前天天跑步",
    ],
)
def test_other_uses_of_the_same_words_name_no_time(text):
    assert parse_query(text, NOW).time is None


def test_yesterday_is_the_users_own():
    [period] = parse_query("yesterday", NOW, "Pacific/Auckland").time.periods
    assert period.start == datetime(2026, 3, 3, 11, tzinfo=UTC).timestamp()
    assert parse_query("yesterday", NOW, "No/Such") == parse_query("yesterday", NOW)


PIECES = ["last ", "in ", "on ", "may ", "0", "3", "31", "2023", "-", " ", "years ago", "29 february", "年", "月", "日"]


@given(st.lists(st.sampled_from([*PIECES, "上", "周", "去年", "十", "前", " назад", "год", "зимой "]), max_size=8))
def test_no_query_breaks_the_parser(pieces):
    time = parse_query("".join(pieces), NOW).time
    assert time is None or all(each.start < each.end for each in time.periods)


@given(st.lists(st.tuples(st.sampled_from(["word ", "x", "Это так. ", "火锅。", "\n\n", "😀"]), st.integers(1, 400))))
def test_passages_cover_a_text_and_are_short(runs):
    text = "".join(piece * count for piece, count in runs)
    parts = passages.split(text)
    assert "".join(parts) == text and all(len(each) <= passages.PASSAGE_BYTES for each in parts)
