"""The one door to understanding a message. It runs the encoder, so it blocks: call it from a thread."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prompt_layers.language import features, speech
from prompt_layers.language.analysis import Analysis, Clause, Sentence
from prompt_layers.language.encoder.model import Encoder
from prompt_layers.language.hash_cache import HashCache
from prompt_layers.language.marking import marked_referents, marked_statements
from prompt_layers.language.reading import Reading
from prompt_layers.language.remarks import MarkedSentence, lasting_statements
from prompt_layers.language.tagger import load_tagger

_CACHED_CLAUSES = 1_000
"""Each takes about 11 KB."""
_POINTS_BACK = 0.8


class _Known(NamedTuple):
    whole: Clause
    has_sensitive_clause: bool


class Analyzer:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._known = HashCache[_Known](_CACHED_CLAUSES)
        """By what the encoder was given. Indexing and the review of facts read the same words again."""

    def analyze(self, message: str) -> Analysis:
        """Each sentence passes the encoder once."""
        if speech.off_the_record(message):
            return Analysis(is_off_the_record=True)
        own = features.sentences_to_read(message)
        readings = [self._read_sentence(each.text) for each in own]
        sentences = _up_to_frame([_sentence(each, reading) for each, reading in zip(own, readings, strict=True)])
        frame = next((clause for each in sentences[-1:] for clause in each.clauses if clause.is_frame), None)
        is_role = frame is not None and frame.kind == "role"
        # With nothing after it, "translate that" is about what stands before it.
        is_last = frame and message.rstrip(features.EDGE + "?？\n").endswith(frame.text)
        points_back = frame and is_last and frame.kinds["frame"] > _POINTS_BACK
        if points_back or not sentences:
            return Analysis(sentences)

        layout = features.layout(message, own, [each.encoding for each in readings])
        marks = load_tagger().marks(np.concatenate([each.rows for each in readings]), layout)
        marked = []
        for sentence, reading in zip(sentences, readings, strict=False):
            own_marks, marks = np.split(marks, [len(reading.rows)])
            statements = marked_statements(reading.encoding, own_marks, sentence.clauses)
            marked.append(MarkedSentence(sentence, reading, statements, marked_referents(reading.encoding, own_marks)))
        return Analysis(sentences, lasting_statements(message, marked), is_role)

    def sentences(self, message: str) -> tuple[Sentence, ...]:
        """The user's own, up to the first clause that opens a fiction or another's text."""
        own = features.sentences_to_read(message)
        return _up_to_frame([_sentence(each, self._read_sentence(each.text)) for each in own])

    def read(self, text: str) -> Clause:
        """Labels a text as one clause, such as a fact."""
        return replace(self._known_of(text).whole, text=text)

    def is_sensitive(self, text: str) -> bool:
        """A sensitive clause counts for little in a long sentence, so each is judged too."""
        known = self._known_of(text)
        return known.whole.is_sensitive or known.has_sensitive_clause

    def _known_of(self, text: str) -> _Known:
        spelling = features.spelling(text)
        return self._known.get(spelling) or _known(self._read_sentence(spelling))

    def _read_sentence(self, text: str) -> Reading:
        reading = Reading.of(text, features.encode_sentence(self.encoder, text))
        self._known.put(reading.encoding.text, _known(reading))
        return reading


def _known(reading: Reading) -> _Known:
    return _Known(replace(reading.whole, text=""), any(each.is_surely_sensitive for each in reading.clauses))


def _sentence(own: speech.Sentence, reading: Reading) -> Sentence:
    return Sentence(own.text, own.start, reading.whole, reading.clauses)


def _up_to_frame(sentences: list[Sentence]) -> tuple[Sentence, ...]:
    for number, sentence in enumerate(sentences):
        for count, clause in enumerate(sentence.clauses, 1):
            if clause.is_frame:
                last = replace(sentence, text=sentence.text[: clause.end], clauses=sentence.clauses[:count])
                return (*sentences[:number], last)
    return tuple(sentences)
