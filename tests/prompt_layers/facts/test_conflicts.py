import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.facts.conflicts import Add, Confirm, Refuse, Supersede, contradicts, derive_key, resolve
from prompt_layers.records import RANK, Fact
from tests.support.cases import lines

PAIRS = [tuple(re.split(" (!=|==|&&) ", line)) for line in lines(Path(__file__).with_name("cases") / "conflicts.txt")]


def fact(text, source="user", at=0, key=None):
    return Fact(f"{text}@{at}", text, source=source, key=key or derive_key(text), confirmed_at=at)


@pytest.mark.parametrize(("first", "relation", "then"), PAIRS)
def test_only_a_clear_contradiction_supersedes(first, relation, then):
    old = fact(first)
    expected = {"!=": Supersede((old,)), "==": Confirm(old), "&&": Add()}[relation]
    assert resolve(fact(then, at=1), [old], replace=True) == expected
    assert contradicts(first, then) == contradicts(then, first) == (relation == "!=")


@pytest.mark.parametrize(
    ("key", "texts"),
    [
        ("home_city", ["I live in Lyon.", "Lives in Lyon", "Я живу в Казани.", "我住在杭州。"]),
        ("invoice_email", ["The invoice email is a@b.example.", "Счета слать на a@b.example", "发票发到a@b.example"]),
        ("favourite_colour", ["My favorite color is teal.", "Мой любимый цвет — синий.", "我最喜欢的颜色是绿色。"]),
        ("cat_name", ["My cat is called Pilot.", "Моего кота зовут Барсик.", "我的猫叫团子。"]),
        (None, ["I don't live in Paris.", "I like jazz.", "", "?"]),
    ],
)
def test_a_thing_has_one_key_in_every_language(key, texts):
    assert {derive_key(text) for text in texts} == {key}


@pytest.mark.parametrize(
    ("old", "new", "replace", "reason"),
    [
        (("system", 0), ("user", 1), True, "rank"),
        (("system", 0), ("inferred", 1), True, "rank"),
        (("user", 0), ("inferred", 1), True, None),
        (("inferred", 2), ("user", 1), True, "older"),
        (("user", 2), ("user", 1), True, "older"),
        (("user", 0), ("user", 1), False, "conflict"),
        (("user", 1), ("user", 1), True, None),
        (("inferred", 0), ("user", 1), False, None),
        (("user", 2), ("system", 1), False, None),
    ],
)
def test_rank_decides_then_time_then_the_wish_to_replace(old, new, replace, reason):
    known = fact("I live in Lyon.", *old)
    decision = resolve(fact("I live in Porto.", *new), [known], replace=replace)
    assert decision == (Refuse(known, reason) if reason else Supersede((known,)))


@pytest.mark.parametrize(
    ("old", "said", "clear"),
    [
        ("I'm vegetarian.", "I'm not vegetarian anymore.", True),
        ("I live in Lyon.", "I live in Porto.", True),
        ("I live in Lyon.", "We moved to Porto last month.", True),
        ("I work at Initech.", "I now work for Globex.", True),
        ("I work at Initech.", "I work at Globex.", True),
        ("I work at Initech.", "I work for Maria.", False),
        ("I work at Initech.", "I also work at Globex.", False),
        ("I work as a nurse.", "I work as a coach on weekends.", False),
        ("I live in Lyon.", "I moved back to Porto.", True),
        ("I live in Lyon.", "I moved to the sofa.", False),
        ("I live in Lyon.", "I moved to Boston in 2009 for college.", False),
        ("I work at Initech.", "I work at Starbucks when my wifi is down.", False),
        ("I live in Lyon.", "We moved to Terraform.", False),
        ("I live in Lyon.", "We moved to Buildkite for CI.", False),
    ],
)
def test_a_remark_in_passing_retires_a_stated_fact_only_if_the_contradiction_is_clear(old, said, clear):
    decision = resolve(fact(said, "inferred", 1), [fact(old)], replace=True)
    assert isinstance(decision, Supersede if clear else Add)


def test_one_key_has_one_value_whatever_the_wording():
    old = fact("Gold.", key="tier")
    assert resolve(fact("Platinum since May.", key="tier"), [old], replace=True) == Supersede((old,))


def test_different_keys_do_not_hide_a_contradiction():
    old = fact("I live in Lyon.", key="residence")
    assert resolve(fact("I moved to Porto.", key="town"), [old], replace=True) == Supersede((old,))


def test_records_that_read_alike_keep_their_own_keys():
    assert resolve(fact("Paid.", key="order_2"), [fact("Paid.", key="order_1")], replace=False) == Add()


def test_added_detail_replaces_the_bare_fact_without_being_a_conflict():
    old = fact("I live in Lyon.")
    assert resolve(fact("I live in Lyon with my wife.", at=1), [old], replace=False) == Supersede((old,))
    assert resolve(fact("I live in Lyon with my wife.", "inferred", 1), [old], replace=True) == Confirm(old)


def test_a_repeat_of_one_fact_still_retires_the_holder_of_its_key():
    same, holder = fact("I like tea."), fact("Coffee.", key="drink")
    assert resolve(fact("I like tea.", key="drink"), [same, holder], replace=True) == Supersede((holder, same))


TEXTS = [text for first, _, then in PAIRS[:12] + PAIRS[-40:-25] for text in (first, then)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(TEXTS), st.sampled_from(list(RANK)), st.booleans()), max_size=12))
def test_no_order_of_statements_leaves_a_contradiction_or_a_shared_key(said):
    active = []
    for at, (text, source, replace) in enumerate(said):
        new = fact(text, source, at)
        decision = resolve(new, active, replace=replace)
        if isinstance(decision, Add | Supersede):
            gone = getattr(decision, "facts", ())
            assert source == "system" or all(each.source != "system" for each in gone)
            if decision == Add(doubtful=True):
                continue
            active = [each for each in active if each not in gone] + [new]
    keys = [each.key for each in active if each.key]
    assert len(keys) == len(set(keys))
    assert not any(contradicts(a.text, b.text) for a in active for b in active)
