"""A sentence as the encoder and the tagger have read it. Any part of it can then be labelled, at little cost."""

from dataclasses import dataclass, replace
from functools import cached_property

from prompt_layers.language import cutting, features
from prompt_layers.language.analysis import Clause
from prompt_layers.language.encoder.model import Encoding, Floats
from prompt_layers.language.tagger import load_tagger


@dataclass(frozen=True)
class Reading:
    encoding: Encoding
    rows: Floats
    """The tagger's, one for each of the encoding's."""
    whole: Clause

    @staticmethod
    def of(sentence: str, encoding: Encoding) -> "Reading":
        rows = load_tagger().read(encoding.states)
        return Reading(encoding, rows, _labelled(sentence, 0, encoding.states, rows))

    @cached_property
    def clauses(self) -> tuple[Clause, ...]:
        return tuple(map(self.clause, cutting.clause_spans(self.encoding, load_tagger().cuts(self.rows))))

    def clause(self, span: range) -> Clause:
        text = self.whole.text[span.start : span.stop]
        own = features.rows_of(self.encoding, span)
        if own.start == 0:
            return replace(self.whole, text=text, start=span.start)
        return _labelled(text, span.start, self.encoding.states[own], self.rows[own])


def _labelled(text: str, start: int, states: Floats, rows: Floats) -> Clause:
    labels = load_tagger().label(rows)
    return Clause(text, start, features.of_clause(states), labels["kind"], labels["subject"], labels["topic"])
