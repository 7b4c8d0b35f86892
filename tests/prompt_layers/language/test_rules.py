from datetime import UTC, datetime

import pytest

from prompt_layers.facts import conflicts, expiry
from prompt_layers.language import intent, keywords
from prompt_layers.language.files import LanguageError
from prompt_layers.language.rules import Language, builtin, plain
from prompt_layers.language.warmup import warm

SPANISH = r"""
letters = "[a-zñ]"
frequencies = "es"
cues = "recuerda, olvida"
stop_words = "el la en que mi de se es yo hasta estoy"

[words]
city_verb = "vivo en, me mudé a"

[intent]
remember = ['recuerda que (?P<body>.+)']
forget = ['olvida que (?P<body>.+)']

[[keys]]
key = "home_city"
cue = "vivo|mudé"
patterns = ['{city_verb} (?P<value>.+)']

[dates]
until = ['hasta $']

[calendar]
cue = "mañana"
formats = { day = "el {first}" }
times = [{ pattern = 'mañana', sign = 1 }]
"""


def load(tmp_path, text):
    (tmp_path / "es").mkdir()
    (tmp_path / "es/rules.toml").write_text(text, "utf-8")
    return Language(tmp_path / "es/rules.toml")


def test_a_fourth_language_takes_a_file_and_no_code(tmp_path):
    known = (*builtin(), load(tmp_path, SPANISH))
    said = "Recuerda que vivo en Sevilla."
    assert intent.detect(said, known) == (intent.Remember("Vivo en Sevilla.", "fact", said),)
    assert intent.detect("Olvida que vivo en Sevilla.", known)[0].target == "vivo en Sevilla"
    assert conflicts.contradicts("Vivo en Sevilla.", "I live in Lyon.", known)
    assert keywords.holds(keywords.traces("Vivo en Sevilla.", known), "hoteles de sevilla")
    noon = datetime(2026, 3, 11, 12, tzinfo=UTC).timestamp()
    assert expiry.resolve_dates("Estoy fuera hasta mañana.", noon, None, known) == expiry.Dated(
        "Estoy fuera hasta el 2026-03-12.", noon + 36 * 3600 - 1
    )
    assert intent.detect("Remember that I row.", known)[0].text == "I row."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("letters = ", "es/rules.toml: Invalid value"),
        ('cues = "x"', "missing required field `letters`"),
        ('letters = "["', "unterminated character set"),
        ('letters = "a"\n[intent]\nremeber = ["x"]', "no rule named intent.remeber"),
        ('letters = "a"\n[intent]\nremember = ["{verb}"]', "no word list named verb"),
        ('letters = "a"\n[words]\na = "{a}"\n[intent]\nremember = ["{a}"]', "refers to itself"),
        ('letters = "a"\n[intent]\nremember = ["(x"]', "missing \\)"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(LanguageError, match=cause):
        load(tmp_path, text).compile()


def test_every_built_in_pattern_compiles_and_every_key_has_a_value():
    warm()
    keys = [rule for language in builtin() for rule in language.keys]
    assert keys and all("value" in pattern.groupindex for rule in keys for pattern in rule.patterns.patterns)


def test_plain_text_keeps_the_length_of_every_character():
    every = "".join(map(chr, range(0x110000)))
    assert len(plain(every)) == len(every)
