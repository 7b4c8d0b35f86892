"""Parts of a marked message, from which the tagger learns to label a few words."""

import random
import re
from collections.abc import Sequence

from prompt_layers.language import features
from prompt_layers.language.fitting.examples import Mark
from prompt_layers.language.words import UNSPACED

_SCRAPS = 2
_MOST_WORDS = 7
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_FIRST_PERSON = re.compile(r"(?:i|im|i'm|ive|i've|my|we|our|mi|mon|ma|mein\w*|ich|je|я)$|我|私", re.IGNORECASE)
_FIRST_PERSON_WEIGHT = 5
"""The tagger's wrong marks mostly begin with such a word."""


def scraps_of(message: str, marked: Sequence[Mark]) -> list[range]:
    """A few runs of words that no mark touches, chosen by chance."""
    sentences = features.sentences_to_read(message)
    if not marked:
        # After a lead-in, an unmarked sentence may well read as a fact.
        sentences = [each for each in sentences[:1] if ":" not in each.text]
    chance = random.Random(message)
    runs = []
    weights = []
    for sentence in sentences:
        words = list(_WORD.finditer(message, sentence.start, sentence.end))
        for number, first in enumerate(words):
            last = words[min(number + chance.randrange(_MOST_WORDS), len(words) - 1)]
            touches = any(mark.span.start < last.end() and first.start() < mark.span.stop for mark in marked)
            if not touches and features.spelling(message[first.start() : last.end()]):
                runs.append(range(first.start(), last.end()))
                weights.append(_FIRST_PERSON_WEIGHT if _FIRST_PERSON.match(first[0]) else 1)
    return chance.choices(runs, weights, k=_SCRAPS) if runs else []


def marks_alone(message: str, marked: Sequence[Mark]) -> list[tuple[str, Mark]]:
    """The marked words as a fact would hold them. None where it is unclear which mark a referent belongs to."""
    stated = [(message[each.span.start : each.span.stop], each) for each in marked if each.kind != "referent"]
    referents = [message[each.span.start : each.span.stop] for each in marked if each.kind == "referent"]
    if not referents:
        return stated
    return [(f"{words} ({referents[0]})", mark) for words, mark in stated if len(stated) == 1]
