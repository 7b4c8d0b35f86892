"""Secrets and identifying numbers, replaced by placeholders before anything is stored.

This runs on every message in the request's path, so ordinary text meets only a few byte searches.
"""

import re
from collections.abc import Sequence

from prompt_layers.language.sensitive.forms import digits_of
from prompt_layers.language.sensitive.keys import find_keys, has_key_cue
from prompt_layers.language.sensitive.labels import find_labels
from prompt_layers.language.sensitive.numbers import find_numbers
from prompt_layers.language.sensitive.passwords import find_answer, find_passwords
from prompt_layers.language.sensitive.spans import PLACEHOLDER, PLACEHOLDERS, Span

_DIGITS = b"0123456789"
_WORD_BYTES = bytes(each for each in range(128) if chr(each).isalnum() or chr(each) in "_-+/")
_DIGIT_SHAPE = bytes.maketrans(_DIGITS, b"0" * 10)
_WORD_SHAPE = bytes.maketrans(_WORD_BYTES, b"a" * len(_WORD_BYTES))
_SEPARATORS = b" .-()ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_LONG_WORD = b"a" * 19

_PLAIN = {
    **{chr(first + digit): str(digit) for first in (0xFF10, 0x660, 0x6F0, 0x966) for digit in range(10)},
    **dict.fromkeys("\u00a0\u2009\u202f\u3000", " "),
    **dict.fromkeys("‐‑‒–−－", "-"),
    "＋": "+",
}
_UNUSUAL = re.compile(f"[{''.join(_PLAIN)}]")

_PASSES = 4
_ECHOES = 32
_SHORT_ANSWER = 120


def mask(text: str) -> str:
    """Masking the result again changes nothing."""
    return _mask(text, _find(text))


def mask_all(texts: Sequence[str]) -> list[str]:
    """Masks neighbouring messages, in order: also where one repeats another's secret, or answers a request for one."""
    harmless = _are_harmless(texts)
    found = [[] if harmless else _find(text) for text in texts]
    for question, answer, spans in zip(texts, texts[1:], found[1:], strict=False):
        if not spans and len(answer) <= _SHORT_ANSWER:
            spans += _find_in_answer(question, answer)
    if not any(found):
        return list(texts)
    values = {
        text[span.start : span.end]: span.kind for text, spans in zip(texts, found, strict=True) for span in spans
    }
    for value, kind in list(values.items())[:_ECHOES]:
        if echo := _echo_pattern(value, kind):
            for text, spans in zip(texts, found, strict=True):
                spans += _find_echoes(text, echo, kind)
    return [_mask(text, spans) for text, spans in zip(texts, found, strict=True)]


def _are_harmless(texts: Sequence[str]) -> bool:
    """A quick look shows that none of them, by itself, has anything to mask."""
    text = _plain("\n".join(texts))
    return not (any(_shapes(text)) or has_key_cue(text) or any(find_labels(text)))


def _mask(text: str, spans: list[Span]) -> str:
    # A placeholder changes what stands next to its neighbours, which may now read as a secret too.
    for _ in range(_PASSES):
        if not spans:
            break
        text = _replace(text, spans)
        spans = _find(text)
    return text


def _find(text: str) -> list[Span]:
    text = _plain(text)
    has_long_word, has_number = _shapes(text)
    spans = [*find_keys(text, has_long_word=has_long_word), *find_passwords(text)]
    return [*spans, *find_numbers(text)] if has_number else spans


def _shapes(text: str) -> tuple[bool, bool]:
    """Whether it has a long word, and whether it has four digits in a row."""
    raw = text.encode("ascii", "replace")
    return _LONG_WORD in raw.translate(_WORD_SHAPE), b"0000" in raw.translate(_DIGIT_SHAPE, _SEPARATORS)


def _plain(text: str) -> str:
    """Character for character, so that positions hold."""
    return text if text.isascii() else _UNUSUAL.sub(lambda match: _PLAIN[match.group()], text)


def _replace(text: str, spans: list[Span]) -> str:
    parts: list[str] = []
    position = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= position:
            parts += text[position : span.start], PLACEHOLDERS[span.kind]
        position = max(position, span.end)
    return "".join(parts) + text[position:]


def _find_in_answer(question: str, answer: str) -> list[Span]:
    if span := find_answer(question, answer):
        return [span]
    if not any(char.isdigit() for char in answer):
        return []
    lead = _plain(question[-_SHORT_ANSWER:]) + "\n"
    spans = [*find_numbers(lead + _plain(answer))]
    return [Span(start - len(lead), end - len(lead), kind) for start, end, kind in spans if start >= len(lead)]


def _echo_pattern(value: str, kind: str) -> re.Pattern[str] | None:
    """A number is repeated in any grouping, anything else to the letter."""
    value = _plain(value)
    if kind in ("card", "bank", "identity", "phone", "pin") and not any(char.isalpha() for char in value):
        return re.compile(r"(?<!\d)" + "[ ().-]{0,2}".join(digits_of(value)) + r"(?!\d)")
    value = value.rstrip("!")
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])") if 4 <= len(value) <= 256 else None


def _find_echoes(text: str, echo: re.Pattern[str], kind: str) -> list[Span]:
    # A password such as "number" must not be found inside an earlier placeholder.
    text = PLACEHOLDER.sub(lambda match: " " * len(match.group()), _plain(text))
    return [Span(*match.span(), kind) for match in echo.finditer(text)]
