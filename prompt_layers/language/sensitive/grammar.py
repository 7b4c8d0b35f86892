"""How a language gets from the label of a secret to its value. Compiled when a text first needs it."""

import re
from dataclasses import dataclass
from functools import cache

from prompt_layers.language.sensitive.labels import LETTER, LETTERS
from prompt_layers.language.sensitive.languages import DEFAULT, Language

_VALUE = rf"""(?:[bru]?(?P<quote>["'`«“„‘「]|\*\*)(?P<quoted>[^\n]{{1,200}}?)(?:(?P=quote)|[»”’」]|(?<=\w)“)
                (?![A-Za-z0-9])
               |(?P<bare>[!\#-_a-~£€§№{LETTERS}]{{1,200}}+))"""
_SIGN = r"""(?:[ ]?\d)?["'`*\]]{0,3}[ \t]{0,8}(?P<sign>:=|=>|=(?!=)|[:：>]|(?<=\s)[-–](?=\s)|—)\**[ \t]{0,8}"""


@dataclass(frozen=True, slots=True)
class Grammar:
    after_label: tuple[re.Pattern[str], ...]
    changing: tuple[str, ...]
    after_change: re.Pattern[str]
    naming: re.Pattern[str]
    clause_end: re.Pattern[str]
    asking: re.Pattern[str]
    from_to: re.Pattern[str]
    ordinary: frozenset[str]
    ordinary_endings: tuple[str, ...]
    is_default: bool


@cache
def grammar_of(language: Language) -> Grammar:
    link_word = _either(language, "link")
    owner = rf"(?:[ -]?{_either(language, 'owner')}){{0,3}}" if language.text("secrets.owner") else ""
    of_what = rf"(?:[ ]{_either(language, 'of')}(?:[ ][^\s:=,!?]{{1,40}}+(?<!\.)){{1,4}}?)"
    adverbs = rf"(?:[ ]?{_either(language, 'adverb')}){{0,2}}"
    link = rf"(?:[ ]?{link_word}|['’]s\b){adverbs}[ ]?[:：,，、—]?\s{{0,3}}"
    ways = (
        rf"{of_what}?{_SIGN}(?:{link_word}[ ])?\n?",
        rf"(?P<link>{link})",
        rf"{of_what}(?P<link>{link})",
        r"(?:[ ,(#]{1,2}|(?<![A-Za-z]))",
        rf"{of_what}[ ]",
        rf"(?:[ ][^\s.,!?]{{1,20}}+){{1,3}}?{link}",
        rf"(?:{_SIGN}|{link})[\w.@-]{{2,40}}+[ ]?[/:][ ]?(?P<pair>)",
        r"[ ][^\W\d]{1,20}+[ ](?=\d{3,10}\b)(?P<digits>)",
        r"\?\s{1,3}(?:\S{1,5}[ ]){0,2}?(?=\S{1,200}+\s{0,3}\Z)",
    )
    endings = DEFAULT.phrases("secrets.ordinary_endings") + language.phrases("secrets.ordinary_endings")
    into = _either(language, "into")
    changes = rf"{owner}{of_what}?[ ]{into}[ ]{_VALUE}" if language.text("secrets.into") else "(?!)"
    return Grammar(
        after_label=tuple(re.compile(owner + way + _VALUE, re.VERBOSE) for way in ways),
        changing=tuple(language.phrases("secrets.changing")),
        after_change=re.compile(changes, re.VERBOSE),
        naming=re.compile(rf" {_either(language, 'naming')}(?: \w+){{0,2}} \Z"),
        clause_end=re.compile(rf"[ \t]*(?:\Z|[\r\n.,;!)#，。；！—।،-]|{_either(language, 'conjunction')})"),
        asking=re.compile(_either(language, "asking")),
        from_to=re.compile(rf" {link_word} (\S{{4,64}})"),
        ordinary=frozenset(DEFAULT.phrases("secrets.ordinary") + language.phrases("secrets.ordinary")),
        ordinary_endings=tuple(endings),
        is_default=language is DEFAULT,
    )


def _either(language: Language, name: str) -> str:
    words = sorted(language.phrases(f"secrets.{name}"), key=len, reverse=True)
    spaced = "|".join(re.escape(word).replace("'", "['’]") for word in words if LETTER.match(word))
    unspaced = "|".join(re.escape(word) for word in words if not LETTER.match(word))
    return rf"(?:\b(?i:{spaced or '(?!)'})\b|{unspaced or '(?!)'})"
