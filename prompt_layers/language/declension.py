"""The forms of a topic in a language that declines it: "wszystko o Marku" is also about "Marek"."""

import re

from prompt_layers.language import phrase_clauses
from prompt_layers.language.clauses import Clause
from prompt_layers.language.phrasebooks import Phrasebook, phrasebooks
from prompt_layers.language.rules import plain

_SHORTEST_STEM = 3
_FLEETING_E = re.compile(r"(?<=[^aeiouy])(?=[kcl]$)")


def topic_forms(text: str) -> list[str]:
    """Of "everything about X" in such a language. Empty for any other text."""
    clause = Clause(text, plain(text))
    for book in phrasebooks():
        if book["cases"].phrases and (topic := phrase_clauses.topic_of(clause, book)):
            words = phrase_clauses.without_articles(topic, book).view
            return _forms(words, book) if words.isalpha() else [words]
    return []


def _forms(word: str, book: Phrasebook) -> list[str]:
    endings = book["cases"].phrases
    stems = [word.removesuffix(ending) for ending in endings if word.endswith(ending)]
    stem = next((each for each in stems if len(each) >= _SHORTEST_STEM), word)
    return sorted(
        {word, stem, _FLEETING_E.sub("e", stem), *(base + ending for base in (word, stem) for ending in endings)}
    )
