"""Which messages answer a query. Pure; docs/recall.md explains the signals and how their weights were set."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language.periods import DAY, NamedTime
from prompt_layers.search.entries import ASKS, TELLS_WHEN
from prompt_layers.search.query import Filter, Match, Meaning, Query
from prompt_layers.search.scan import WORDS_A_MEANING, Flags, Floats, Rows, Scan
from prompt_layers.search.segment import Part

Scores = NDArray[np.float64]

WEIGHTS = {
    "meaning": 6.0,
    "meaning of the question before it": 3.0,
    "meaning two messages away": 3.0,
    "best meaning in the conversation": 2.0,
    "share of the query's words": 2.0,
    "words next to it": 0.26,
    "words around it": 0.13,
    "substance": 2.2,
    "long reply": -3.0,
    "opens the conversation": 1.5,
    "dates an event": 0.3,
    "dates an event, and the query asks when": 2.3,
    "identifier": 10.0,
}
IN_PERIOD = 5.0
"""Added for a message from the time that the query names."""
SAME_CONVERSATION = 0.1
"""Taken off for each better hit of its conversation, so that a question that needs several gets hits from several."""
CANDIDATES = 300

_NEXT_TO_IT = {0: 1.0, -1: 0.8, 1: 0.6, -2: 0.6, 2: 0.4}
_AROUND_IT = range(-4, 4)
_RELATED_MEANING = 0.34
_RELATED_WORDS = 0.15
_ON_TOPIC_MEANING = 0.36
_ON_TOPIC_WORDS = 0.28
_NEIGHBOUR_MEANING = 0.42
_NEIGHBOUR_WORDS = 0.4


def rank(
    parts: Sequence[Part],
    query: Query,
    meaning: Meaning | None,
    only: Filter,
    limit: int,
    weights: Mapping[str, float] = WEIGHTS,
) -> list[Match]:
    """Best first. Messages that have nothing to do with the query are left out."""
    if not any(len(part.segment.lengths) for part in parts):
        return []
    scan = Scan(parts, query, meaning, only)
    rows = candidates(scan, query, max(CANDIDATES, 2 * limit))
    scores: Scores = np.zeros(len(rows))
    for name, values in signals(scan, query, rows).items():
        scores += weights[name] * values
    if query.time:
        rows, scores = _narrowed(scan, query, query.time, rows, scores)
    scores = _spread(scan, rows, scores)
    best = np.lexsort((-scan.messages.at[rows], -scores))[:limit]
    return matches(scan, rows[best], scores[best])


def candidates(scan: Scan, query: Query, count: int) -> Rows:
    """The messages that are related to the query, or answer or prompted one that clearly is."""
    share = scan.word_sum / scan.all_words
    if query.browses:
        related = scan.seen
        rough = _opens(scan) + scan.messages.substance / 255
    elif query.literal:
        related = _literal(scan, query)
        rough = scan.word_sum.astype(np.float64)
    else:
        # Beside a close match, a faint likeness is noise.
        faint = max(_RELATED_MEANING, float(scan.meaning.max()) / 2)
        related = (scan.meaning >= faint) | (share >= _RELATED_WORDS) | (scan.identifiers > 0)
        clear = (scan.meaning >= _NEIGHBOUR_MEANING) | (share >= _NEIGHBOUR_WORDS)
        rough = scan.meaning + scan.word_sum / WORDS_A_MEANING
        own = rough * clear
        joined = scan.block[1:] == scan.block[:-1]
        related[1:] |= clear[:-1] & joined
        related[:-1] |= clear[1:] & joined
        rough[1:] += 0.6 * own[:-1] * joined
        rough[:-1] += 0.4 * own[1:] * joined
    rows = np.flatnonzero(related & scan.seen)
    at = scan.messages.at[rows]
    groups = [] if query.browses else [rows]
    for period in query.time.periods if query.time else ():
        groups.append(rows[(at >= period.start) & (at < period.end + period.slack)])
    best = [each[np.argpartition(-rough[each], count)[:count]] if len(each) > count else each for each in groups]
    return np.unique(np.concatenate(best))


def signals(scan: Scan, query: Query, rows: Rows) -> dict[str, Floats]:
    meaning = scan.meaning
    messages = scan.messages
    words = {}
    for offset in _AROUND_IT:
        # A long reply holds most words of its subject, so finding one there says less.
        words[offset] = scan.beside(scan.words, rows, offset) * (1 - scan.beside(messages.bulk, rows, offset) / 510)
    starts = np.flatnonzero(np.diff(scan.block, prepend=-1))
    best_of_block = np.maximum.reduceat(meaning, starts)
    is_answer = scan.beside(messages.flags, rows, -1) & ASKS > 0
    dated = (messages.flags[rows] & TELLS_WHEN) > 0
    found = {
        "meaning": meaning[rows],
        "meaning of the question before it": scan.beside(meaning, rows, -1) * is_answer,
        "meaning two messages away": 0.6 * scan.beside(meaning, rows, -2) + 0.4 * scan.beside(meaning, rows, 2),
        "best meaning in the conversation": best_of_block[np.searchsorted(starts, rows, "right") - 1],
        "share of the query's words": np.minimum(scan.word_sum[rows] / scan.all_words, 1),
        # Each term counts once, so that a question and its answer can hold the query between them.
        "words next to it": np.max([share * words[at] for at, share in _NEXT_TO_IT.items()], axis=0).sum(axis=0),
        "words around it": np.max(list(words.values()), axis=0).sum(axis=0),
        "substance": messages.substance[rows] / 255,
        "long reply": messages.bulk[rows] / 255,
        "opens the conversation": _opens(scan)[rows] * (5 if query.browses else 1),
        "dates an event": dated,
        "dates an event, and the query asks when": dated & query.asks_when,
        "identifier": scan.identifiers[rows],
    }
    return {name: np.asarray(values, np.float32) for name, values in found.items()}


def matches(scan: Scan, rows: Rows, scores: Scores) -> list[Match]:
    messages = scan.messages
    last = len(scan.seen) - 1
    exchange = [scan.words[:, rows]]
    for offset in (-1, 1):
        same_turn = messages.turn[np.clip(rows + offset, 0, last)] == messages.turn[rows]
        exchange.append(scan.beside(scan.words, rows, offset) * same_turn)
    coverage = np.minimum(np.max(exchange, axis=0).sum(axis=0) / scan.all_words, 1)
    return [
        Match(
            ref=f"{scan.refs[scan.block[row]]:016x}",
            turn=int(messages.turn[row]),
            place=int(messages.place[row]),
            passage=scan.best_passage(row),
            next_passage=scan.best_passage(min(row + 1, last)),
            fingerprint=int(messages.fingerprint[row]),
            score=float(score),
            closeness=float(scan.meaning[row]),
            coverage=float(share),
            identifier=bool(scan.identifiers[row]),
        )
        for row, score, share in zip(rows.tolist(), scores, coverage, strict=True)
    ]


def _opens(scan: Scan) -> Flags:
    return np.asarray((scan.messages.turn == 0) & (scan.messages.place == 0))


def _literal(scan: Scan, query: Query) -> Flags:
    """The identifier itself; failing that, all of its parts, as in `ERR 4711`."""
    exact = scan.identifiers > 0
    parts = scan.words[[not term.exact for term in query.terms]] > 0
    return np.asarray(exact if exact.any() or not len(parts) else parts.all(axis=0))


def _narrowed(scan: Scan, query: Query, time: NamedTime, rows: Rows, scores: Scores) -> tuple[Rows, Scores]:
    """Keeps to the first reading of the time that holds a match. People misremember, so none may."""
    held = [np.isin(rows, holding) for holding in scan.holding(query.time_terms)]
    names_it = np.all(held, axis=0) if held else np.zeros(len(rows), bool)
    at = scan.messages.at[rows]
    on_topic = (scan.meaning[rows] >= _ON_TOPIC_MEANING) | (scan.word_sum[rows] >= _ON_TOPIC_WORDS * scan.all_words)
    for period in time.periods:
        late = np.maximum(at - period.end, 0)
        inside = (at >= period.start) & (late <= period.slack)
        raised = scores + IN_PERIOD * np.maximum(inside * np.exp(-late / max(period.slack / 4, DAY / 4)), names_it)
        kept = inside | names_it
        # "Last week" says when it was talked of. A date may be that of an event which was told much later.
        if kept.any() and (raised[kept].max() >= scores.max() or (time.relative and on_topic[kept].any())):
            return rows[kept], raised[kept]
    return rows, scores


def _spread(scan: Scan, rows: Rows, scores: Scores) -> Scores:
    refs = scan.refs[scan.block[rows]].tolist()
    order = np.lexsort((scan.messages.place[rows], scan.messages.turn[rows], -scores.round(4)))
    hits = Counter[int]()
    better = np.zeros(len(rows))
    for at in order.tolist():
        better[at] = hits[refs[at]]
        hits[refs[at]] += 1
    return scores - SAME_CONVERSATION * better
