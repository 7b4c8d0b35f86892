"""The noun phrases of a text in any language, told from the encoder's states by a classifier fitted on `nouns.txt`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from prompt_layers.language.encoder.model import WIDTH, Encoder, Encoding, Floats
from prompt_layers.language.words import UNSPACED
from workers.summaries.substance import WORD

_EXAMPLES = Path(__file__).with_name("nouns.txt")
_OTHER, _NOUN, _ADJECTIVE = range(3)
_MARKS = {"[": _NOUN, "{": _ADJECTIVE, "]": _OTHER, "}": _OTHER}
_UNSPACED = re.compile(f"[{UNSPACED}]")
_HANGUL = re.compile("[\uac00-\ud7af]")
_SMOOTHING = 100
_MOST_WORDS = 3
_MOST_CHARACTERS = 32


@dataclass(frozen=True, slots=True)
class NounPhrase:
    words: tuple[range, ...]
    """Their places in the text."""
    is_whole: bool
    """No noun stands next to it."""


def noun_phrases(encoding: Encoding, encoder: Encoder) -> list[NounPhrase]:
    """Each run of nouns and adjectives, and each part of one, that holds a noun. Blocks."""
    found = []
    for run in _runs(encoding, encoder):
        nouns = [number for number, (_, label) in enumerate(run) if label == _NOUN]
        for first in range(len(run)):
            for stop in range(first + 1, min(first + _MOST_WORDS, len(run)) + 1):
                words = tuple(word for word, _ in run[first:stop])
                inside = [number for number in nouns if first <= number < stop]
                if inside and words[-1].stop - words[0].start <= _MOST_CHARACTERS:
                    found.append(NounPhrase(words, inside == nouns))
    return found


def _runs(encoding: Encoding, encoder: Encoder) -> Iterator[list[tuple[range, int]]]:
    words, rows = _words(encoding)
    labels = (rows @ _weights(encoder)).argmax(axis=1).tolist()
    run: list[tuple[range, int]] = []
    for word, label in zip(words, labels, strict=True):
        if run and (label == _OTHER or encoding.text[run[-1][0].stop : word.start].strip()):
            yield run
            run = []
        if label == _OTHER:
            continue
        if run and run[-1][0].stop == word.start and _HANGUL.match(encoding.text, word.start):
            run[-1] = (range(run[-1][0].start, word.stop), label)  # Korean has spaces: this is one word still.
        else:
            run.append((word, label))
    if run:
        yield run


def _words(encoding: Encoding) -> tuple[list[range], Floats]:
    """Each word's place and features. Where a script has no spaces or joins particles on, a token is a word."""
    text = encoding.text
    tokens = [range(start + text[start:stop].startswith(" "), stop) for start, stop in encoding.spans]
    places = [range(*match.span()) for match in WORD.finditer(text) if not _UNSPACED.search(match.group())]
    places += [token for token in tokens if token and _UNSPACED.match(text, token.start)]
    states = encoding.states[1:-1, WIDTH : 4 * WIDTH]
    words = []
    rows = []
    for place in sorted(places, key=lambda each: each.start):
        own = [number for number, token in enumerate(tokens) if token.start < place.stop and place.start < token.stop]
        if own:
            mean = states[own].mean(axis=0)
            words.append(place)
            rows.append(np.append(mean / mean.std(), 1))
    return words, np.array(rows, np.float32).reshape(len(words), 3 * WIDTH + 1)


@cache
def _weights(encoder: Encoder) -> Floats:
    """A ridge regression. Fitting takes half a second, so no weights are shipped."""
    rows = []
    labels = []
    for line in _EXAMPLES.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            text, by_character = _unmarked(line)
            words, features = _words(encoder.encode(text))
            rows.append(features)
            labels += [by_character[word.start] for word in words]
    known = np.vstack(rows)
    products = known @ known.T + _SMOOTHING * np.eye(len(known))
    return np.asarray(known.T @ np.linalg.solve(products, np.eye(3)[labels]), np.float32)


def _unmarked(line: str) -> tuple[str, list[int]]:
    """An example's text, and the label of each of its characters."""
    text = ""
    labels = []
    label = _OTHER
    for character in line:
        if character in _MARKS:
            label = _MARKS[character]
        else:
            text += character
            labels.append(label)
    return text, labels
