"""From the tagger's marks on tokens to the runs of words that they cover."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from prompt_layers.language import features
from prompt_layers.language.analysis import Clause
from prompt_layers.language.cutting import trimmed
from prompt_layers.language.encoder.model import Encoding, Floats
from prompt_layers.language.tagger import MARKS
from prompt_layers.language.words import UNSPACED

_BIAS = 0.5
"""Added to each token's log odds of being marked. `remarks.py` then drops the unlikely runs."""
_CLAUSE_WEIGHT = 0.4
"""How much it adds that the token's clause reads as a lasting one."""
_REFERENT = 0.25
_WORD_START = re.compile(rf"\s|[{UNSPACED}，、；：！？。（）]|(?<=[{UNSPACED}，、；：（]).|[,;:?!.)]+(?:\s|$)")


@dataclass(frozen=True, slots=True)
class Marked:
    span: range
    """In its sentence."""
    chance: float


def marked_statements(encoding: Encoding, marks: Floats, clauses: Sequence[Clause]) -> list[Marked]:
    """The likeliest way to part a sentence into statements and other words."""
    column = dict(zip(MARKS, marks[1:-1].T + 1e-6, strict=True))
    unmarked = column["outside"] + column["referent"]
    bonus = np.full(len(marks), _BIAS)
    for clause in clauses:
        odds = (clause.lasting + 0.01) / (1.01 - clause.lasting)
        bonus[features.rows_of(encoding, range(clause.start, clause.end))] += _CLAUSE_WEIGHT * max(np.log(odds), 0)
    gains = {name: np.log(column[name] / unmarked) + bonus[1:-1] for name in ("first", "inside", "last", "alone")}
    runs = _best_runs(gains, _word_edges(encoding))
    found = [Marked(_span(encoding, first, stop), 1 - float(unmarked[first:stop].mean())) for first, stop in runs]
    return [each for each in found if each.span]


def marked_referents(encoding: Encoding, marks: Floats) -> list[range]:
    """The words that a statement may refer to."""
    chances = marks[1:-1, MARKS.index("referent")]
    found = []
    words = pairwise(_word_edges(encoding))
    for is_referent, run in groupby(words, lambda word: chances[word[0] : word[1]].mean() > _REFERENT):
        if is_referent:
            edges = [edge for word in run for edge in word]
            found.append(_span(encoding, edges[0], edges[-1]))
    return [span for span in found if span]


def _best_runs(gains: dict[str, Floats], edges: Sequence[int]) -> list[tuple[int, int]]:
    """The runs of whole words, as first token and stop, whose gains have the greatest sum."""
    inside = np.concatenate([[0], gains["inside"].cumsum()])
    firsts = np.array(edges[:-1], np.intp)
    totals = np.zeros(len(edges))
    best: list[list[tuple[int, int]]] = [[]]
    for word, stop in enumerate(edges[1:], 1):
        first = firsts[:word]
        longer = gains["first"][first] + inside[stop - 1] - inside[first + 1] + gains["last"][stop - 1]
        options = totals[:word] + np.where(first == stop - 1, gains["alone"][first], longer)
        chosen = int(options.argmax())
        totals[word] = max(options[chosen], totals[word - 1])
        best.append([*best[chosen], (edges[chosen], stop)] if options[chosen] > totals[word - 1] else best[-1])
    return best[-1]


def _word_edges(encoding: Encoding) -> list[int]:
    """A mark never parts a word. In a script without spaces, each token counts as one."""
    spans = encoding.spans
    starts = [token for token, (start, _) in enumerate(spans) if token == 0 or _WORD_START.match(encoding.text, start)]
    return [*starts, len(spans)]


def _span(encoding: Encoding, first: int, stop: int) -> range:
    start = encoding.spans[first][0]
    words = encoding.text[start : encoding.spans[stop - 1][1]].rstrip("?？")
    return trimmed(encoding.text, range(start, start + len(words)))
