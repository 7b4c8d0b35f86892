"""Card, bank, identity and phone numbers, told from other numbers by their form and the words around them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from prompt_layers.language.sensitive import forms
from prompt_layers.language.sensitive.languages import LANGUAGES
from prompt_layers.language.sensitive.spans import PLACEHOLDER, Span
from prompt_layers.language.sensitive.vocabulary import Token, Vocabulary, tokenise

_DIGITS = {"card": range(12, 20), "bank": range(6, 35), "identity": range(5, 21), "phone": range(6, 17)}
_KINDS = {"card": "card", "bank": "bank", "identity": "identity", "phone": "phone", "calling": "phone", "any": "phone"}
_WORDS_BETWEEN = {"card": 4, "bank": 2, "identity": 3, "phone": 3, "calling": 1, "any": 0, "other": 0}
_LISTS = {
    kind: [term for language in LANGUAGES for term in language.terms(f"numbers.{kind}")]
    for kind in (*_WORDS_BETWEEN, "filler", "unit", "line", "naming")
}
CUES = Vocabulary({kind: _LISTS[kind] for kind in (*_WORDS_BETWEEN, "filler")})

_LOOK_BACK = 70
_LOOK_AHEAD = 40
_LONGEST = 48

# Every repeat is bounded or possessive, so no text makes the search step back far. A repeated group stands in
# `(?>…)`: before Python 3.11.5, as in Debian 12, a possessive one keeps what its last, failed try has read.
_CANDIDATE = re.compile(
    r"""(?<![A-Za-z0-9_])(?:
        (?P<uuid> [\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12} )
      | (?P<code> [A-Z]{2}[ ]\d\d[ ]?\d\d[ ]?\d\d[ ]?[A-D]\b
                | (?:[A-Za-z]{1,6}+\d|\d[A-Z]{1,3}+\d)[A-Za-z0-9]{0,32}+(?>(?:-[A-Z0-9]{2,6}+){0,4})
                | \d{5,17}+-?(?![xX]\d)[A-Z][A-Z0-9]{0,5}+(?![a-z]) | \d{17}x\b )
      | (?=[\d ()./+-]{5})
        (?P<run> (?:\(?\+[ ]?|\((?=[\d-]{1,5}\))|0\d{2,4}[ ]?/[ ]?)? \d++
                 (?>(?:(?:[ .-]|[ ]{2}|[ ]-[ ]|\)[ .-]?|[ -]?\((?=\d{1,5}\)))\d++)*) )
        (?P<extension> [ ]?(?:x|ext\.?[ ]?)\d{1,6}\b )?
    )""",
    re.VERBOSE | re.ASCII,
)
_GLUED_BEFORE = re.compile(r"(?:\w[-/]|\d[.:]|[$€£¥₽^*])\Z", re.ASCII)
_GLUED_AFTER = re.compile(r"[\w@%]|-\w|:\d|[./]\d|\.[a-z]{2,4}\b", re.ASCII)
_WORD_FOLLOWS = re.compile(r"[ (—-]{0,3}(?:[^\W\d]|[%$€£¥₽])")
_LIST_GAP = re.compile(r"[\s,/|]*+")
_STOPS = frozenset(".!?;。！？；")


@dataclass(frozen=True, slots=True)
class _Cue:
    """What the words before a number call it."""

    kind: str
    distance: int
    """Words in between, fillers apart."""


def find_numbers(text: str) -> Iterator[Span]:
    """`text` has ASCII digits, dashes and spaces."""
    previous_end = 0
    cue: _Cue | None = None
    for match in _CANDIDATE.finditer(text):
        start, end = match.span()
        number = match["code"] or match["run"]
        if start < previous_end or match["uuid"]:
            continue
        if match["code"] and (iban_end := forms.iban_end(text, start)):
            yield Span(start, iban_end, "bank")
            previous_end, cue = iban_end, None
            continue
        if len(forms.digits_of(number)) < (3 if match["code"] else 5):
            continue
        cue = _cue_before(text, start, previous_end, cue)
        previous_end = end
        if _GLUED_AFTER.match(text, end) and not (text[end] == "-" and _named_after(text, end) == "phone"):
            # The last group belongs to what follows, as in "0490 75 40 81 10:30".
            number = number.rpartition(" ")[0]
            end = start + len(number)
        if not number or _is_part_of_something(text, start, cue):
            continue
        if len(number) <= _LONGEST and (kind := _kind(number, cue, text, end)):
            yield Span(start, end, kind)
        elif " " in number and not (cue and cue.kind == "other"):
            yield from _embedded(text, start, end, cue)


def _is_part_of_something(text: str, start: int, cue: _Cue | None) -> bool:
    """Of a path, an amount or a longer code."""
    if text[start] in "+(" or not _GLUED_BEFORE.search(text, max(start - 2, 0), start):
        return False
    labelled = cue is not None and cue.distance == 0 and cue.kind in _DIGITS
    return not (labelled and text[start - 1] in "-/")


def _embedded(text: str, start: int, end: int, cue: _Cue | None) -> Iterator[Span]:
    for match in forms.EMBEDDED.finditer(text, start, end):
        number = match.group()
        named_card = cue is not None and cue.kind == "card" and len(number) >= 15
        if kind := "card" if named_card else forms.certain_kind(number) or forms.likely_kind(number):
            yield Span(*match.span(), kind)


def _kind(number: str, cue: _Cue | None, text: str, end: int) -> str | None:
    if kind := forms.certain_kind(number):
        return kind
    if (cue and cue.kind == "other") or forms.is_other_thing(number):
        return None
    likely = forms.likely_kind(number)
    follower = _named_after(text, end) if _WORD_FOLLOWS.match(text, end) else None
    if follower == "unit":
        return None
    if cue and _fits(number, cue):
        return likely if likely and (cue.distance or cue.kind == "any") else _KINDS[cue.kind]
    return follower if follower and _fits(number, _Cue(follower, 0)) else likely


def _fits(number: str, cue: _Cue) -> bool:
    kind = _KINDS[cue.kind]
    count = len(forms.digits_of(number))
    if any(char.isalpha() for char in number):
        return kind in ("identity", "bank") and cue.distance <= 1 and len(number) >= 6
    if cue.kind == "any":
        return 7 <= count <= 19
    # A bare number is as often a quantity, so a weak or distant cue needs a longer one.
    doubtful = cue.distance > 0 or cue.kind == "calling"
    return count in _DIGITS[kind] and not (doubtful and count < (8 if number.isdigit() else 7))


def _cue_before(text: str, start: int, previous_end: int, previous: _Cue | None) -> _Cue | None:
    """The nearest cue. With only fillers since the previous number, its cue goes on: "call 1 or 2"."""
    if start - previous_end < _LOOK_BACK and _LIST_GAP.fullmatch(text, previous_end, start):
        return previous
    first = max(start - _LOOK_BACK, previous_end)
    for placeholder in PLACEHOLDER.finditer(text, max(first - 16, previous_end), start):
        first, previous = max(first, placeholder.end()), None
    tokens = tokenise(text, first, start)
    if first == start - _LOOK_BACK:
        tokens = tokens[1:]  # It may be the tail of a word.
    distance, position = 0, len(tokens)
    for hit in reversed(CUES.find(tokens)):
        distance += _distance(tokens[hit.past : position], distance)
        position = hit.first
        for kind, reach in _WORDS_BETWEEN.items():
            if kind in hit.kinds:
                return _Cue(kind, distance) if distance <= reach else None
    distance += _distance(tokens[:position], distance)
    listed = first == previous_end and distance == 0 and not any(token.word in _STOPS for token in tokens)
    return previous if listed else None


def _distance(tokens: list[Token], so_far: int) -> int:
    """A cue reaches into the next sentence only if that names nothing else: "Charge my card. The number is"."""
    words = [token.word for token in tokens if token.word.isalpha()]
    # A word of a script without spaces has about two characters.
    distance = (sum(1 if len(word) == 1 and not word.isascii() else 2 for word in words) + 1) // 2
    parted = (distance or so_far) and any(token.word in _STOPS for token in tokens)
    return _LOOK_BACK if parted else distance


@cache
def _followers() -> Vocabulary:
    return Vocabulary({kind: _LISTS[kind] for kind in (*_DIGITS, "filler", "unit", "line", "naming")})


def _named_after(text: str, end: int) -> str | None:
    """`unit` for "… ms"; a kind for "… fax" or "… is my card"."""
    tokens = tokenise(text, end, end + _LOOK_AHEAD)
    hit = _followers().at(tokens, 0)
    if hit is None:
        return None
    if "unit" in hit.kinds:
        return "unit"
    if "line" in hit.kinds:
        last = hit.past == len(tokens) or not tokens[hit.past].word.isalpha()
        return "phone" if last else None
    if "naming" not in hit.kinds:
        return None
    while hit and not (named := hit.kinds & _DIGITS.keys()):
        hit = _followers().at(tokens, hit.past)
    return min(named) if hit else None
