"""Passwords, PINs and keys that are known by the label beside them, in prose, configuration and URLs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prompt_layers.language.phrase_search import Phrases
from prompt_layers.language.sensitive.keys import is_random
from prompt_layers.language.sensitive.languages import phrases
from prompt_layers.language.sensitive.spans import PLACEHOLDER, Span

# The letters of scripts that put spaces between words. Listing the other scripts instead is slow to compile.
_LETTERS = "A-Za-z\u00c0-\u024f\u0370-\u052f"
_LETTER = re.compile(f"[{_LETTERS}]")


def _either(name: str) -> str:
    words = sorted(phrases(f"secrets.{name}"), key=len, reverse=True)
    spaced = "|".join(re.escape(word) for word in words if _LETTER.match(word))
    unspaced = "|".join(re.escape(word) for word in words if not _LETTER.match(word))
    return rf"(?:\b(?i:{spaced})\b|{unspaced or '(?!)'})"


def _index_labels() -> dict[str, list[tuple[str, str]]]:
    """Labels and their kinds, longest first, under the shortest label or last word that they end in."""
    labels = {label: kind for kind in ("key", "pin", "password", "passphrase") for label in phrases(f"secrets.{kind}")}
    endings = sorted({label.split()[-1] for label in labels}, key=len)
    index: dict[str, list[tuple[str, str]]] = {}
    for label in sorted(labels, key=len, reverse=True):
        index.setdefault(next(each for each in endings if label.endswith(each)), []).append((label, labels[label]))
    return index


_LABELS = _index_labels()
_ENDINGS = Phrases(_LABELS)
_ORDINARY = frozenset(phrases("secrets.ordinary"))
_ORDINARY_ENDINGS = tuple(phrases("secrets.ordinary_endings"))
_SAMPLE = re.compile(
    r"your|example|placeholder|x{4}|\*{3}|\.{3}|…|^[<\[]|^\$[A-Z_{(]+\W*$|^=?\$?\{|^%\W?\w*\W?s?$", re.I
)

_VALUE = rf"""(?:[bru]?(?P<quote>["'`«“‘「]|\*\*)(?P<quoted>[^\n]{{1,200}}?)(?:(?P=quote)|[»”’」])(?![A-Za-z0-9])
               |(?P<bare>[!\#-_a-~£€§№{_LETTERS}]{{1,200}}+))"""
_SIGN = r"""(?:[ ]?\d)?["'`*\]]{0,3}[ \t]{0,8}(?P<sign>:=|=>|=(?!=)|[:：>]|(?<=\s)[-–](?=\s)|—)\**[ \t]{0,8}"""
_OF_WHAT = rf"(?:[ ]{_either('of')}(?:[ ][^\s:=,!?]{{1,40}}+(?<!\.)){{1,4}}?)"
_LINK = rf"(?:[ ]?{_either('link')}|['’]s\b)(?:[ ]?{_either('adverb')}){{0,2}}[ ]?[:：,，—]?\s{{0,3}}"
_AFTER_LABEL = tuple(
    re.compile(pattern + _VALUE, re.VERBOSE)
    for pattern in (
        rf"{_OF_WHAT}?{_SIGN}(?:{_either('link')}[ ])?\n?",
        rf"(?P<link>{_LINK})",
        rf"{_OF_WHAT}(?P<link>{_LINK})",
        r"(?:[ ,(#]{1,2}|(?<![A-Za-z]))",
        rf"{_OF_WHAT}[ ]",
        rf"(?:[ ][^\s.,!?]{{1,20}}+){{1,3}}?{_LINK}",
        rf"(?:{_SIGN}|{_LINK})[\w.@-]{{2,40}}+[ ]?[/:][ ]?(?P<pair>)",
        r"[ ][^\W\d]{1,20}+[ ](?=\d{3,10}\b)(?P<digits>)",
        r"\?\s{1,3}(?:\S{1,5}[ ]){0,2}?(?=\S{1,200}+\s{0,3}\Z)",
    )
)
_NAMING = re.compile(rf" {_either('naming')}(?: \w+){{0,2}} \Z")
_CLAUSE_END = re.compile(rf"[ \t]*(?:\Z|[\r\n.,;!)#，。；！—-]|{_either('conjunction')})")
_PIN = re.compile(r"(?:\d{3,4}[ -]\d{3,4}|\d\d?(?:-\d\d?){2,4}|\d(?: \d){3,7}|\d{3,10})(?![A-Za-z0-9]|[.,:/-]\d)")
_PHRASE = re.compile(r"[^\W\d]++(?:[ -][^\W\d]++){2,23}")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+$|https?://|[~.]?/\w+/|[^@]+@[\w-]+\.[a-z]+$")
_NOT_A_KEY = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[A-Za-z_.:/-]+\d{0,4}[A-Za-z_.:/-]*|[\d.:-]+T?[\d.:Z]*"
)
_CLASS_NAME = re.compile(r"(?:[A-Z]{1,2}+[a-z]{2,}+\d?){2,}")
_VAGUE = frozenset(phrases("secrets.vague"))
_ASKING = re.compile(_either("asking"))
_FROM_TO = re.compile(rf" {_either('link')} (\S{{4,64}})")


@dataclass(frozen=True, slots=True)
class Label:
    start: int
    end: int
    kind: str
    vague: bool


def find_labels(text: str) -> Iterator[Label]:
    # "İ" alone grows when it is lowered, which would shift every position after it.
    lowered = text.lower() if text.isascii() else text.replace("İ", "I").lower()
    for ending in _ENDINGS.found_in(lowered):
        found = lowered.find(ending)
        while found >= 0:
            end = found + len(ending)
            if label := _label_ending_at(text, lowered, end, ending):
                yield label
            found = lowered.find(ending, end)


def _label_ending_at(text: str, lowered: str, end: int, ending: str) -> Label | None:
    if _LETTER.match(text, end) and _LETTER.match(ending):
        return None
    tail = lowered[max(end - 32, 0) : end].replace("_", " ").replace("-", " ")
    for label, kind in _LABELS[ending]:
        start = end - len(label)
        if not tail.endswith(label):
            continue
        inside_word = start > 0 and _LETTER.match(text, start - 1) and _LETTER.match(label)
        # dbPass and PGPASSWORD are labels; "compass" and "shipping" are not.
        if inside_word and len(label) < 6 and not (text[start].isupper() and text[start - 1].islower()):
            continue
        if any(each.end() == end + 1 for each in PLACEHOLDER.finditer(text, max(end - 16, 0), end + 1)):
            return None
        return Label(start, end, kind, label in _VAGUE)
    return None


def find_passwords(text: str) -> Iterator[Span]:
    for label in find_labels(text):
        for pattern in _AFTER_LABEL:
            if (match := pattern.match(text, label.end)) and (span := _value(text, label, match)):
                yield span
                # "I changed my password from X to Y"
                if (second := _FROM_TO.match(text, span.end)) and _looks_secret(_trim(second[1])):
                    yield Span(second.start(1), second.start(1) + len(_trim(second[1])), span.kind)
                break
        else:
            yield from _named_afterwards(text, label)


def _named_afterwards(text: str, label: Label) -> Iterator[Span]:
    """The X of "X is my password"."""
    if naming := _NAMING.search(text, max(label.start - 32, 0), label.start):
        value = text[max(naming.start() - 64, 0) : naming.start()].rpartition(" ")[2].rpartition("\n")[2]
        if _suits(label, value, named=False) and not value.endswith("]"):
            yield Span(naming.start() - len(value), naming.start(), label.kind)


def find_answer(question: str, answer: str) -> Span | None:
    """The bare value in a short `answer`, if the end of `question` asks for a secret."""
    words = list(re.finditer(rf"[!-~{_LETTERS}]+", answer))
    question = question[-200:]
    if not 0 < len(words) <= 5 or not _ASKING.search(question):
        return None
    for label in find_labels(question):
        for word in words:
            value = _trim(word.group())
            alone = len(words) == 1 and not label.vague and value.islower()
            if _suits(label, value, named=alone) and not PLACEHOLDER.search(answer):
                return Span(word.start(), word.start() + len(value), label.kind)
    return None


def _value(text: str, label: Label, match: re.Match[str]) -> Span | None:
    groups = {} if "pair" in match.re.groupindex else match.groupdict()
    sign, link = groups.get("sign"), groups.get("link")
    # "pass `verbose=0`" and "pass to `httpx2`" use the verb.
    is_said = sign or "pair" in match.re.groupindex or (link and not match["quoted"])
    if label.vague and label.kind == "password" and not is_said:
        return None
    if match["quoted"]:
        value, start = match["quoted"], match.start("quoted")
        named = bool(sign or link)
        if named and not label.vague and label.kind != "pin" and len(value) >= 3:
            fits = not (_SAMPLE.search(value) or value.lower() in _ORDINARY or value[0] == " " or _is_name(value))
            is_message = " " in value and next(find_labels(value), None) is not None
            fits = fits and not is_message and (label.kind != "key" or len(value) >= 8)
        else:
            fits = _suits(label, value, named=False)
        return Span(start, start + len(value), label.kind) if fits else None

    start = match.start("bare")
    if "digits" in match.re.groupindex and (label.kind != "pin" or label.vague):
        return None
    if label.kind == "pin":
        pin = _PIN.match(text, start)
        shortest = 3 if not label.vague else 4
        return Span(*pin.span(), "pin") if pin and len(pin.group()) >= shortest else None
    phrase = _PHRASE.match(text, start) if label.kind == "passphrase" and (sign or link) else None
    if phrase and sum(word.lower() in _ORDINARY for word in phrase.group().split()[:3]) <= 1:
        return Span(*phrase.span(), label.kind)
    value = _trim(re.split(r"[&;](?=[\w ]+=)|</", match["bare"])[0] if sign else match["bare"])
    end = start + len(value)
    # `password = given` and `connect(password=given)` pass a variable; PASSWORD=given is the thing itself.
    assigned = sign in ("=", ":=", "=>")
    variable = assigned and (text[start - 1] == " " or text[end : end + 1] in (",", ")"))
    last = bool(_CLAUSE_END.match(text, end)) or assigned
    named = bool(sign or link) and last and not variable and not label.vague and sign not in ("-", "–", ">")
    if sign == ">" and text.startswith("</", end):
        named = True
    return Span(start, end, label.kind) if _suits(label, value, named=named) else None


def _suits(label: Label, value: str, *, named: bool) -> bool:
    """`named`: the sentence says outright that this is the secret, so that even a plain word counts."""
    if len(value) < 3 or _SAMPLE.search(value) or _CODE.match(value):
        return False
    if label.kind == "pin":
        return len(value) >= 4 - (not label.vague) and _PIN.fullmatch(value) is not None
    if label.kind == "key":
        if label.vague:
            return len(value) >= 16 and (is_random(value) or re.fullmatch(r"[\da-f]{32,}", value) is not None)
        return len(value) >= 8 and _looks_secret(value) and not (_is_name(value) or _CLASS_NAME.fullmatch(value))
    if label.vague and (value.isdigit() or _NOT_A_KEY.fullmatch(value)) and not _looks_secret(value):
        return False
    return _looks_secret(value) or (named and _is_odd_word(value))


def _looks_secret(value: str) -> bool:
    if value.isdigit():
        return len(value) >= 4 and not re.fullmatch(r"(?:19|20)\d\d", value)
    if value.lower() in _ORDINARY or re.fullmatch(r"[\d.+-]+-?(?:[a-z]+-[a-z]+|char\w*|digits?|bits?)?", value):
        return False
    marked = re.search(r"\d|[!@#$%^&*+?~].|^[!@#$%^&*+?~]", value) is not None
    return len(value) >= 5 and (marked or len(re.findall("[a-z][A-Z]", value)) >= 4) and bool(_LETTER.search(value))


def _is_odd_word(value: str) -> bool:
    """Not a word that people say of a password: "wrong", "expired", `str`."""
    word = value.lower().rstrip("!?")
    if word.isdigit():
        return len(word) >= 4
    return len(word) >= 4 and word not in _ORDINARY and not word.endswith(_ORDINARY_ENDINGS) and not _is_name(value)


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
