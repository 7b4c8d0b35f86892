"""Cutting a sentence into clauses, with or without punctuation, and dropping the words that only join them."""

from itertools import pairwise

from prompt_layers.language import features
from prompt_layers.language.encoder.model import Encoding, Floats
from prompt_layers.language.rules import language_of
from prompt_layers.language.tagger import CUTS

# A wrong cut makes nonsense, and a missed one only a long clause. So without a pause it must be nearly certain.
_BEGINS_AFTER_PAUSE = 0.5
_BEGINS = 0.75
_JOINS = 0.7
_JOINS_BEFORE_CLAUSE = 0.15


def clause_spans(encoding: Encoding, cuts: Floats) -> list[range]:
    """The clauses in the part of the text that was encoded."""
    starts = features.word_starts(encoding)
    if not starts:
        return []
    edges = [*(encoding.spans[number][0] for number in starts), encoding.spans[-1][1]]
    table = cuts[1:][starts]
    begins = table[:, CUTS.index("begins")]
    joins = table[:, CUTS.index("joins")]
    spans: list[range] = []
    after_joint = False
    for number, (start, stop) in enumerate(pairwise(edges)):
        after_pause = after_joint or encoding.text[:start].rstrip()[-1:] in features.EDGE + "?？"
        before_clause = number + 1 < len(starts) and begins[number + 1] > _BEGINS_AFTER_PAUSE
        after_joint = joins[number] > (_JOINS_BEFORE_CLAUSE if before_clause else _JOINS)
        if after_joint:
            continue
        is_cut = begins[number] + joins[number] > (_BEGINS_AFTER_PAUSE if after_pause else _BEGINS)
        if not spans or (is_cut and not _is_only_a_subject(encoding.text[spans[-1].start : spans[-1].stop])):
            spans.append(range(start, stop))
        else:
            spans[-1] = range(spans[-1].start, stop)
    return [clause for span in spans if (clause := trimmed(encoding.text, span))]


def _is_only_a_subject(words: str) -> bool:
    return bool(language_of(words)["clauses.subject"].fullmatch(words.strip()))


def trimmed(text: str, span: range) -> range:
    """Without the punctuation at its edges."""
    words = text[span.start : span.stop]
    start = span.stop - len(words.lstrip(features.EDGE))
    stop = span.start + len(words.rstrip(features.EDGE))
    closes_bracket = text[stop : stop + 1] == ")" and "(" in text[start:stop]
    return range(start, stop + closes_bracket)
