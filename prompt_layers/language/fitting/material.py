"""The examples, encoded and cut once for all classifiers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from prompt_layers.language import features
from prompt_layers.language.analysis import Clause, Sentence
from prompt_layers.language.analyzer import Analyzer, labelled
from prompt_layers.language.encoder.model import Encoder, Floats
from prompt_layers.language.fitting.examples import Example, read_examples, unmarked


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    features: Floats
    label: str
    held_out: bool
    weight: int = 1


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


class Material:
    """The examples as rows of features. Each text is encoded once."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._features: dict[str, Floats] = {}

    @cached_property
    def clauses(self) -> list[Example]:
        return read_examples("clauses")

    @cached_property
    def cut_messages(self) -> list[CutClause]:
        """Without the clauses that are only in part a marked statement."""
        analyzer = Analyzer(self.encoder)
        found = []
        for example in read_examples("messages"):
            message, marks = unmarked(example.text)
            marked = {position for mark in marks for position in mark}
            sentences = analyzer.sentences(message)
            for number, sentence in enumerate(sentences):
                for place, clause in enumerate(sentence.clauses):
                    shared = len(marked.intersection(range(sentence.start + clause.start, sentence.start + clause.end)))
                    if not shared or shared >= 0.7 * len(clause.text):
                        found.append(CutClause(example, sentences, number, place, bool(shared)))
        return found

    def features(self, text: str) -> Floats:
        spelling = features.spelling(text)
        if spelling not in self._features:
            self._features[spelling] = features.of_clause(self.encoder.encode(spelling))
        return self._features[spelling]

    def clause(self, text: str) -> Clause:
        return labelled(text, self.features(text))

    def row(self, example: Example, label: str, weight: int = 1) -> Row:
        return Row(example.text, self.features(example.text), label, example.held_out, weight)

    def marked(self) -> Iterator[Example]:
        """The marked parts of the messages, as examples of facts."""
        for each in read_examples("messages"):
            message, marks = unmarked(each.text)
            for span, subject in marks.items():
                if subject != "answers":
                    yield Example(message[span.start : span.stop], "fact", subject, each.language)
