import re
from pathlib import Path

import pytest

from prompt_layers.language.masking import mask, mask_all
from prompt_layers.language.privacy import Kept, Refused, is_interest, screen_fact, screen_passage
from prompt_layers.language.sensitive.languages import FURTHER
from prompt_layers.language.sensitive.spans import PLACEHOLDER
from prompt_layers.language.sensitive.topics import TOPICS

LANGUAGES = {language.code: language for language in FURTHER}


def read_cases():
    cases = {"kept": [], "secret": [], "topic": [], "reduced": []}
    code = None
    for line in Path(__file__).with_name("privacy_language_cases.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            code = line.strip("[]")
        elif line.startswith("= "):
            cases["kept"].append((code, line[2:]))
        elif "⟦" in line and code:
            cases["secret"].append((code, line))
        elif line.startswith(TOPICS):
            cases["topic"].append((code, *line.split(": ", 1)))
        elif " => " in line and code:
            cases["reduced"].append((code, *line.split(" => ")))
    return cases


CASES = read_cases()


@pytest.mark.parametrize("kind", CASES)
def test_every_language_has_cases_of_each_kind(kind):
    assert {case[0] for case in CASES[kind]} == set(LANGUAGES)


@pytest.mark.parametrize(("code", "case"), CASES["secret"])
def test_a_labelled_secret_is_masked_and_nothing_else(code, case):
    masked = mask(re.sub("[⟦⟧]", "", case))
    assert PLACEHOLDER.sub("█", masked) == re.sub("⟦.*?⟧", "█", case)
    assert mask(masked) == masked


@pytest.mark.parametrize(("code", "text"), CASES["kept"])
def test_a_near_miss_loses_nothing(code, text):
    assert screen_fact(text, allow_sensitive=False) == Kept(text)


@pytest.mark.parametrize(("code", "text", "rest"), CASES["reduced"])
def test_the_safe_part_is_kept(code, text, rest):
    assert screen_passage(text, allow_sensitive=False) == rest
    assert screen_fact(rest, allow_sensitive=False) == Kept(rest)


@pytest.mark.parametrize(("code", "topic", "text"), CASES["topic"])
def test_a_sensitive_fact_leaves_an_interest_in_its_own_language(code, topic, text):
    result = screen_fact(text, allow_sensitive=False)
    if interest := LANGUAGES[code].text(f"{topic}.interest"):
        assert result.text == interest and is_interest(interest)
    else:
        assert isinstance(result, Refused)


@pytest.mark.parametrize(
    ("question", "answer", "stored"),
    [
        ("Wie lautet Ihre Geheimzahl?", "4821", "[security code]"),
        ("Quel est votre mot de passe ?", "tournesol", "[password]"),
        ("Quel est votre mot de passe ?", "pourquoi", "pourquoi"),
        ("パスワードを教えてください", "sakura2024", "[password]"),
    ],
)
def test_an_answer_to_a_request_for_a_secret_is_masked(question, answer, stored):
    assert mask_all([question, answer]) == [question, stored]
