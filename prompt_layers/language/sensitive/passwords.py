"""Passwords, PINs and keys that are known by the label beside them, in prose, configuration and URLs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from prompt_layers.language.sensitive.grammar import Grammar, grammar_of
from prompt_layers.language.sensitive.keys import is_random
from prompt_layers.language.sensitive.labels import LETTER, LETTERS, Label, find_labels
from prompt_layers.language.sensitive.languages import DEFAULT, languages_of
from prompt_layers.language.sensitive.spans import PLACEHOLDER, Span

_NEARBY = 60
_SAMPLE = re.compile(
    r"your|example|placeholder|x{4}|\*{3}|\.{3}|…|^[<\[]|^\$[A-Z_{(]+\W*$|^=?\$?\{|^%\W?\w*\W?s?$", re.I
)
# "Pin" is also Vietnamese for a battery.
_PIN = re.compile(
    r"(?:\d{3,4}[ -]\d{3,4}|\d\d?(?:-\d\d?){2,4}|\d(?: \d){3,7}|\d{3,10})(?![A-Za-z0-9]|[.,:/-]\d|[ ](?i:mah)\b)"
)
_PHRASE = re.compile(r"[^\W\d]++(?:[ -][^\W\d]++){2,23}")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+$|https?://|[~.]?/\w+/|[^@]+@[\w-]+\.[a-z]+$")
_NOT_A_KEY = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[A-Za-z_.:/-]+\d{0,4}[A-Za-z_.:/-]*|[\d.:-]+T?[\d.:Z]*"
)
_CLASS_NAME = re.compile(r"(?:[A-Z]{1,2}+[a-z]{2,}+\d?){2,}")
_COUNT = re.compile(r"^\d\d?-")
_LATIN_WORD = re.compile(r"[a-z\u00df-\u024f\u1ea0-\u1ef9-]+")

grammar_of(DEFAULT)  # So that no request waits for it.


class _Reading(NamedTuple):
    grammar: Grammar
    native: bool
    """The label and the words around it are of this language, so a plain word may be the secret."""


def find_passwords(text: str) -> Iterator[Span]:
    for label in find_labels(text):
        for reading in _readings(text, label):
            if spans := _after_label(text, label, reading) or _named_afterwards(text, label, reading.grammar):
                yield from spans
                break


def _readings(text: str, label: Label) -> list[_Reading]:
    """By the language of the words around the label, and by its own: "parola" is a password only in some."""
    spoken = languages_of(_around(text, label)) or list(label.languages)
    borrowed = DEFAULT in label.languages
    readings = [_Reading(grammar_of(language), borrowed or language in label.languages) for language in spoken]
    others = [language for language in label.languages if language not in spoken]
    return readings + [_Reading(grammar_of(language), spoken == [DEFAULT] and not borrowed) for language in others]


def _around(text: str, label: Label) -> str:
    return text[max(label.start - _NEARBY, 0) : label.end + _NEARBY]


def _after_label(text: str, label: Label, reading: _Reading) -> list[Span]:
    grammar = reading.grammar
    changed = any(word in _around(text, label).lower() for word in grammar.changing)
    for pattern in (*grammar.after_label, grammar.after_change) if changed else grammar.after_label:
        if (match := pattern.match(text, label.end)) and (span := _value(text, label, match, reading)):
            # "I changed my password from X to Y"
            if (second := grammar.from_to.match(text, span.end)) and _looks_secret(_trim(second[1]), grammar):
                return [span, Span(second.start(1), second.start(1) + len(_trim(second[1])), span.kind)]
            return [span]
    return []


def _named_afterwards(text: str, label: Label, grammar: Grammar) -> list[Span]:
    """The X of "X is my password"."""
    if naming := grammar.naming.search(text, max(label.start - 32, 0), label.start):
        value = text[max(naming.start() - 64, 0) : naming.start()].rpartition(" ")[2].rpartition("\n")[2]
        if _suits(label, value, grammar, named=False) and not value.endswith("]"):
            return [Span(naming.start() - len(value), naming.start(), label.kind)]
    return []


def find_answer(question: str, answer: str) -> Span | None:
    """The bare value in a short `answer`, if the end of `question` asks for a secret."""
    words = list(re.finditer(rf"[!-~{LETTERS}]+", answer))
    question = question[-200:]
    if not 0 < len(words) <= 5:
        return None
    for label in find_labels(question):
        grammars = [reading.grammar for reading in _readings(question, label)]
        grammar = next((each for each in grammars if each.asking.search(question)), None)
        if grammar is None:
            continue
        for word in words:
            value = _trim(word.group())
            alone = len(words) == 1 and not label.vague and value.islower()
            if _suits(label, value, grammar, named=alone) and not PLACEHOLDER.search(answer):
                return Span(word.start(), word.start() + len(value), label.kind)
    return None


def _value(text: str, label: Label, match: re.Match[str], reading: _Reading) -> Span | None:
    grammar = reading.grammar
    groups = {} if "pair" in match.re.groupindex else match.groupdict()
    sign, link = groups.get("sign"), groups.get("link")
    # "pass `verbose=0`" and "pass to `httpx2`" use the verb.
    is_said = sign or "pair" in match.re.groupindex or (link and not match["quoted"])
    if label.vague and label.kind == "password" and not is_said:
        return None
    if match["quoted"]:
        value, start = match["quoted"], match.start("quoted")
        named = bool(sign or link) and reading.native
        if named and not label.vague and label.kind != "pin" and len(value) >= 3:
            fits = not (
                _SAMPLE.search(value) or value.lower() in grammar.ordinary or value[0] == " " or _is_name(value)
            )
            is_message = " " in value and next(find_labels(value), None) is not None
            fits = fits and not is_message and (label.kind != "key" or len(value) >= 8)
        else:
            fits = _suits(label, value, grammar, named=False)
        return Span(start, start + len(value), label.kind) if fits else None

    start = match.start("bare")
    if "digits" in match.re.groupindex and (label.kind != "pin" or label.vague):
        return None
    if label.kind == "pin":
        pin = _PIN.match(text, start)
        shortest = 3 if not label.vague else 4
        return Span(*pin.span(), "pin") if pin and len(pin.group()) >= shortest else None
    phrase = _PHRASE.match(text, start) if label.kind == "passphrase" and (sign or link) else None
    if phrase and reading.native and sum(word.lower() in grammar.ordinary for word in phrase.group().split()[:3]) <= 1:
        return Span(*phrase.span(), label.kind)
    value = _trim(re.split(r"[&;](?=[\w ]+=)|</", match["bare"])[0] if sign else match["bare"])
    end = start + len(value)
    # `password = given` and `connect(password=given)` pass a variable; PASSWORD=given is the thing itself.
    assigned = sign in ("=", ":=", "=>")
    variable = assigned and (text[start - 1] == " " or text[end : end + 1] in (",", ")"))
    last = bool(grammar.clause_end.match(text, end)) or assigned
    if label.vague and DEFAULT not in label.languages and not last:
        return None  # "La clave es 10000 pasos al día"
    named = bool(sign or link) and last and not variable and not label.vague and sign not in ("-", "–", ">")
    if sign == ">" and text.startswith("</", end):
        named = True
    return Span(start, end, label.kind) if _suits(label, value, grammar, named=named and reading.native) else None


def _suits(label: Label, value: str, grammar: Grammar, *, named: bool) -> bool:
    """`named`: the sentence says outright that this is the secret, so that even a plain word counts."""
    if len(value) < 3 or _SAMPLE.search(value) or _CODE.match(value):
        return False
    if label.kind == "pin":
        return len(value) >= 4 - (not label.vague) and _PIN.fullmatch(value) is not None
    if label.kind == "key":
        if label.vague:
            return len(value) >= 16 and (is_random(value) or re.fullmatch(r"[\da-f]{32,}", value) is not None)
        return (
            len(value) >= 8 and _looks_secret(value, grammar) and not (_is_name(value) or _CLASS_NAME.fullmatch(value))
        )
    if label.vague and (value.isdigit() or _NOT_A_KEY.fullmatch(value)) and not _looks_secret(value, grammar):
        return False
    return _looks_secret(value, grammar) or (named and _is_odd_word(value, grammar))


def _looks_secret(value: str, grammar: Grammar) -> bool:
    if value.isdigit():
        return len(value) >= 4 and not re.fullmatch(r"(?:19|20)\d\d", value)
    if _COUNT.sub("", value.lower()) in grammar.ordinary or re.fullmatch(
        r"[\d.+-]+-?(?:[a-z]+-[a-z]+|char\w*|digits?|bits?)?", value
    ):
        return False
    marked = re.search(r"\d|[!@#$%^&*+?~].|^[!@#$%^&*+?~]", value) is not None
    return len(value) >= 5 and (marked or len(re.findall("[a-z][A-Z]", value)) >= 4) and bool(LETTER.search(value))


def _is_odd_word(value: str, grammar: Grammar) -> bool:
    """Not a word that people say of a password: "wrong", "expired", `str`."""
    word = value.lower().rstrip("!?")
    if word.isdigit():
        return len(word) >= 4
    if len(word) < 4 or _COUNT.sub("", word) in grammar.ordinary or _is_name(value):
        return False
    if not grammar.is_default and not value.isascii() and not _LATIN_WORD.fullmatch(word):
        return False  # People type passwords in Latin letters, and remarks in their own.
    is_proper_name = not grammar.is_default and value.istitle()
    return is_proper_name or not word.endswith(grammar.ordinary_endings)


def _is_name(value: str) -> bool:
    """Of a variable or field that holds the secret."""
    return (
        re.fullmatch(r"[A-Za-z_ -]*(?:password|passwd|pwd|[_-](?:pass|key|token|secret))[A-Za-z_]*", value, re.I)
        is not None
    )


def _trim(value: str) -> str:
    """Without the punctuation of the sentence. A last "!" is as likely part of a password, so it goes with it."""
    value = value.rstrip(".,;:?'\\")
    while value[-1:] in (")", "]", "}") and not any(bracket in value for bracket in "([{"):
        value = value[:-1].rstrip(".,;:?'")
    return value
