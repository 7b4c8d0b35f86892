"""The examples, encoded once for all classifiers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language import features
from prompt_layers.language.analysis import Clause, Sentence
from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.encoder.model import MOST_TOKENS, Encoder, Encoding
from prompt_layers.language.fitting.examples import Example, read_examples, unmarked


class RememberingEncoder(Encoder):
    """Keeps what it has encoded at half precision, which takes about 2 GB for all examples."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.known: dict[str, tuple[Encoding, NDArray[np.float16]]] = {}

    def encode(self, text: str, most_tokens: int = MOST_TOKENS) -> Encoding:
        if text not in self.known:
            encoding = super().encode(text, most_tokens)
            self.known[text] = replace(encoding, states=encoding.states[:0].copy()), encoding.states.astype(np.float16)
        encoding, states = self.known[text]
        return replace(encoding, states=states.astype(np.float32))

    def tokens(self, clause: str) -> NDArray[np.float16]:
        """What `features.of_tokens` gives for it, without a copy."""
        spelling = features.spelling(clause)
        width = features.of_tokens(self.encode(spelling)).shape[1]
        return self.known[spelling][1][:, -width:]


@dataclass(frozen=True, slots=True)
class CutClause:
    """A clause that the analyzer cut out of an example in `messages/`."""

    example: Example
    sentences: tuple[Sentence, ...]
    number: int
    place: int
    is_marked: bool

    @property
    def clause(self) -> Clause:
        return self.sentences[self.number].clauses[self.place]


def cut_messages(encoder: Encoder) -> Iterator[CutClause]:
    """Without the clauses that are only in part a marked statement."""
    analyzer = Analyzer(encoder)
    for example in read_examples("messages"):
        message, marks = unmarked(example.text)
        marked = {position for mark in marks for position in mark}
        sentences = analyzer.sentences(message)
        for number, sentence in enumerate(sentences):
            for place, clause in enumerate(sentence.clauses):
                shared = len(marked.intersection(range(sentence.start + clause.start, sentence.start + clause.end)))
                if not shared or shared >= 0.7 * len(clause.text):
                    yield CutClause(example, sentences, number, place, bool(shared))


def marked_parts() -> Iterator[tuple[Example, Example]]:
    """Each message with a marked part of it, which is given as an example of a clause."""
    for example in read_examples("messages"):
        message, marks = unmarked(example.text)
        for span, subject in marks.items():
            text = message[span.start : span.stop]
            label = ("wish", "") if subject == "answers" else ("fact", subject)
            yield example, Example(text, *label, example.language)
