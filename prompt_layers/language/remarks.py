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
from prompt_layers.language.vocabulary import width
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 12

_KEEP = 0.5
_LASTING = 0.4
"""For a clause that only goes on about the one before it."""
_APPOSITION_WIDTH = 20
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
    return classifier("keep").judge(features.in_context(sentences, number, place))["keep"] > _KEEP


def _runs(clauses: Sequence[Clause], kept: Sequence[bool], view: str) -> Iterator[list[Clause]]:
    """Each lasting clause of a sentence, with those after it that only go on about it."""
    run: list[Clause] = []
    for clause, is_kept in zip(clauses, kept, strict=True):
        own_view = view[clause.start : clause.end]
        if run and _goes_on(run[-1], clause, own_view):
            run.append(clause)
            continue
        if run:
            yield run
        run = [clause] if is_kept and _stands_alone(clause, own_view) else []
    if run:
        yield run


def _stands_alone(clause: Clause, view: str) -> bool:
    if _refers_back(view) or _SPEECH.search(view) or PLACEHOLDER.search(view):
        return False
    return not _CODE.search(clause.text) and not clause.text.endswith(("?", "？"))


def _goes_on(before: Clause, clause: Clause, view: str) -> bool:
    """As "she's 4" does after "my daughter", and "a used Golf" after "bought a car"."""
    if clause.lasting < _LASTING or clause.is_sensitive != before.is_sensitive:
        return False
    if _refers_back(view):
        return group_of(before.subject) == "family"
    is_phrase = width(clause.text) <= _APPOSITION_WIDTH and not language_of(view)["clauses.personal"].search(view)
    return is_phrase and clause.subject == before.subject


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
