"""Which of a message's labelled clauses become guesses, and in what words."""

import re
from collections.abc import Iterator, Sequence

from prompt_layers.language import features, intent, speech
from prompt_layers.language.analysis import Clause, Sentence, Statement
from prompt_layers.language.classifiers import classifier
from prompt_layers.language.clauses import Clause as Words
from prompt_layers.language.clauses import as_sentence
from prompt_layers.language.rules import QUOTED, language_of, plain
from prompt_layers.language.sensitive.spans import PLACEHOLDER
from prompt_layers.language.subjects import group_of
from prompt_layers.language.words import width
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 12

_KEEP = 0.6
_LASTING = 0.4
"""For a clause that only goes on about the one before it."""
_APPOSITION_WIDTH = 20
_RUN_CLAUSES = 3
_CODE = re.compile(r"[{}=<>|\\`]|\w\(\)|\b[a-z]+(?:[A-Z][a-z]{3,})+\b|\b[a-z]+_[a-z_]+\b(?![\w.]*@)")
_SPEECH = re.compile(f"^{QUOTED}|{QUOTED}{{40}}")


def lasting_statements(message: str, sentences: Sequence[Sentence]) -> tuple[Statement, ...]:
    commands = [span for span, _ in intent.locate(message)]
    earnest = {each.start: each.view for each in speech.earnest_sentences(message)}
    found: dict[str, Statement] = {}
    for number, sentence in enumerate(sentences):
        if sentence.start not in earnest or any(sentence.start in span for span in commands):
            continue
        kept = [_is_lasting(sentences, number, place) for place in range(len(sentence.clauses))]
        for clauses in _runs(sentence.clauses, kept, earnest[sentence.start]):
            statement = _statement(sentence, clauses)
            if len(statement.text) <= FACT_CHARS:
                found.setdefault(statement.text.casefold(), statement)
        if sentence.text.endswith((":", "：")) and sentence.clauses and sentence.clauses[-1].kind == "request":
            break  # What follows is the material of that request.
    return tuple(found.values())[:MOST_STATEMENTS]


def _is_lasting(sentences: Sequence[Sentence], number: int, place: int) -> bool:
    """The clause is judged alone, and among its neighbours, which counts twice."""
    in_context = classifier("keep").judge(features.in_context(sentences, number, place))["keep"]
    return (sentences[number].clauses[place].lasting + 2 * in_context) / 3 > _KEEP


def _runs(clauses: Sequence[Clause], kept: Sequence[bool], view: str) -> Iterator[list[Clause]]:
    """Each lasting clause of a sentence, with those after it that only go on about it."""
    views = [view[clause.start : clause.end] for clause in clauses]
    first = 0
    while first < len(clauses):
        last = first
        if kept[first] and _stands_alone(clauses[first], views[first]):
            for later in range(first + 1, min(first + _RUN_CLAUSES, len(clauses))):
                if _goes_on(clauses[first], clauses[later], views[later]):
                    last = later
                elif kept[later] or clauses[later].kind == "request" or clauses[later].is_sensitive:
                    break
            yield list(clauses[first : last + 1])
        first = last + 1


def _stands_alone(clause: Clause, view: str) -> bool:
    if _refers_back(view) or _SPEECH.search(view) or PLACEHOLDER.search(view):
        return False
    return not _CODE.search(clause.text) and not clause.text.endswith(("?", "？"))


def _goes_on(before: Clause, clause: Clause, view: str) -> bool:
    """As "she's 4" does after "my daughter", and "a used Golf" after "bought a car"."""
    if clause.lasting < _LASTING or clause.is_sensitive != before.is_sensitive:
        return False
    if language_of(view)["clauses.personal"].search(view):
        return False
    if group_of(before.subject) == "family" and (_refers_back(view) or clause.subject in ("name", "age")):
        return True
    return width(clause.text) <= _APPOSITION_WIDTH and clause.subject == before.subject


def _refers_back(view: str) -> bool:
    return bool(language_of(view)["clauses.follows"].match(view))


def _statement(sentence: Sentence, clauses: Sequence[Clause]) -> Statement:
    first = clauses[0]
    quote = sentence.text[first.start : clauses[-1].end]
    quote += ")" * (quote.count("(") > quote.count(")") and sentence.text[clauses[-1].end :].startswith(")"))
    words = quote
    if not any(map(str.isalpha, quote)):
        words = f"{first.subject}: {quote}"
    text = as_sentence(Words(words, plain(words)), language_of(plain(words)))
    kind: FactKind = "instruction" if first.kind == "wish" else "fact"
    return Statement(
        text, quote, kind, first.subject, next((each.topic for each in clauses if each.is_sensitive), None)
    )
