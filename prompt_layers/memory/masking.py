"""Secrets and identifying numbers, replaced by placeholders before anything is stored."""

import re
from collections.abc import Sequence

_RULES = (
    (re.compile(r"(?<!\d)\d{4}(?:[ -]?\d{4}){3}(?!\d)"), "[card number]"),
    (re.compile(r"\+\d[\d ()-]{7,16}\d|(?<!\d)1[3-9]\d{9}(?!\d)"), "[phone number]"),
    (re.compile(r"(?<=password is )[^\s\[]+"), "[password]"),
)


def mask(text: str) -> str:
    for pattern, placeholder in _RULES:
        text = pattern.sub(placeholder, text)
    return text


def mask_all(texts: Sequence[str]) -> list[str]:
    return [mask(text) for text in texts]


def is_masked(text: str) -> bool:
    return any(placeholder in text for _, placeholder in _RULES)
