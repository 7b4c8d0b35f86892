"""What users say about themselves in passing."""

import re
from dataclasses import dataclass

from prompt_layers.memory.speech import own_words
from prompt_layers.memory.traces import content_terms
from prompt_layers.records import FactKind
from prompt_layers.words import sentences

_LASTING = re.compile(r"I (?:prefer|dislike|avoid|live|work) .{3,300}")


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    kind: FactKind
    quote: str


def infer(text: str) -> tuple[Statement, ...]:
    return tuple(Statement(each, "fact", each) for each in sentences(own_words(text)) if _LASTING.fullmatch(each))


def supports(message: str, quote: str, claim: str) -> bool:
    return quote in own_words(message) and bool(content_terms(quote) & content_terms(claim))
