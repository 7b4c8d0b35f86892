"""What is left of a sentence without the clauses that may not be kept."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from prompt_layers.language.sensitive.labels import find_labels
from prompt_layers.language.sensitive.languages import DEFAULT, ENGLISH, Language, languages_of
from prompt_layers.language.sensitive.numbers import CUES
from prompt_layers.language.sensitive.vocabulary import Hit, Token, Vocabulary, tokenise

_KINDS = ("joint", "cause", "no_joint", "subject", "dependent", "wanted")
_SHORTEST = 3


@dataclass(frozen=True, slots=True)
class _Clause:
    joint: int
    """Where the words that join it to the previous clause start."""
    start: int
    end: int
    tokens: Sequence[Token]
    explains: bool
    """It gives the reason for the previous clause."""


def without(sentence: str, positions: Sequence[int]) -> str:
    """Drops the clauses that hold `positions`, and those that would not stand without them. May give ""."""
    ordered = sorted(positions)
    text = ""
    dropped = False
    previous_kept = False
    vocabulary = _vocabulary(next(iter(languages_of(sentence)), DEFAULT))
    for clause in _split(sentence, vocabulary):
        words = sentence[clause.start : clause.end]
        tainted = bisect_left(ordered, clause.start) < bisect_left(ordered, clause.end)
        if previous_kept and not tainted and not _announces_secret(words):
            text += sentence[clause.joint : clause.end]
        elif not tainted and _stands_alone(clause, words, vocabulary, leads=not dropped):
            text += f"{', ' if words[0].isascii() or ' ' in words else '，'}{words}" if text else words
            previous_kept = True
        else:
            dropped, previous_kept = True, False
    text = text.strip(" ,;，；")
    if text and sentence[0].isupper():
        text = text[0].upper() + text[1:]
    return text + sentence[-1] if text and sentence[-1] in ".。" and text[-1] not in ".。" else text


@cache
def _vocabulary(language: Language) -> Vocabulary:
    lists = {kind: language.phrases(f"clauses.{kind}") for kind in _KINDS}
    # "Vegan", "gluten" and "halal" are the same in most languages.
    lists["wanted"] += ENGLISH.phrases("clauses.wanted") + language.phrases("topics.allergy")
    return Vocabulary(lists)


def _split(sentence: str, vocabulary: Vocabulary) -> list[_Clause]:
    tokens = tokenise(sentence)
    hits = {hit.first: hit for hit in vocabulary.find(tokens)}
    clauses: list[_Clause] = []
    first = joint = position = 0
    explains = False
    while position < len(tokens):
        hit, following = hits.get(position), hits.get(position + 1)
        past = None
        if hit and hit.kinds & {"joint", "cause"}:
            past = hit.past
        elif tokens[position].word == "," and (_opens(following) or _is_label(tokens, position + 1)):
            past = position + 1
        if past is not None and position > first:
            end = tokens[position - 1].end
            clauses.append(_Clause(joint, tokens[first].start, end, tokens[first:position], explains))
            joint = end
        if past is not None:
            first, explains = past, bool(clauses and hit and "cause" in hit.kinds)
        position = past or (hit.past if hit else position + 1)
    if first < len(tokens):
        clauses.append(_Clause(joint, tokens[first].start if clauses else 0, len(sentence), tokens[first:], explains))
    return clauses


def _opens(hit: Hit | None) -> bool:
    return hit is not None and bool(hit.kinds & {"joint", "cause", "subject", "wanted"})


def _is_label(tokens: Sequence[Token], position: int) -> bool:
    cue = CUES.at(tokens, position)
    return cue is not None and "phone" in cue.kinds


def _stands_alone(clause: _Clause, words: str, vocabulary: Vocabulary, *, leads: bool) -> bool:
    hits = vocabulary.find(clause.tokens)
    if any("wanted" in hit.kinds for hit in hits):
        return True
    opening = hits[0].kinds if hits and hits[0].first == 0 else frozenset()
    if "dependent" in opening or clause.explains or _announces_secret(words):
        return False
    # After a dropped clause, one without a subject of its own goes on about the same thing.
    return sum(token.word.isalnum() for token in clause.tokens) >= _SHORTEST and (leads or "subject" in opening)


def _announces_secret(words: str) -> bool:
    """The "My login" of "My login and password are …"."""
    tokens = tokenise(words)
    ends_in_cue = any(hit.past == len(tokens) and not hit.kinds <= {"filler", "other"} for hit in CUES.find(tokens))
    return ends_in_cue or any(label.end == len(words) for label in find_labels(words))
