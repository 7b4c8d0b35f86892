"""Which of a message's labelled clauses become guesses, and in what words."""

import re
from collections.abc import Iterator, Sequence

from prompt_layers.language import intent, speech
from prompt_layers.language.analysis import Clause, Sentence, Statement
from prompt_layers.language.clauses import Clause as Words
from prompt_layers.language.clauses import as_sentence
from prompt_layers.language.rules import QUOTED, language_of, plain
from prompt_layers.language.subjects import group_of
from prompt_layers.language.words import width
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 12

_LASTING = 0.6
_LASTING_FRAGMENT = 0.9
"""A few words with nothing lasting beside them may be an answer, a heading or the end of a request."""
_LASTING_WISH = 0.8
"""Most orders are meant for one answer."""
_FRAGMENT_WIDTH = 12
_APPOSITION_WIDTH = 20
_CODE = re.compile(r"[{}=<>|\\`]|\w\(\)|\b[a-z]+(?:[A-Z][a-z]{3,})+\b|\b[a-z]+_[a-z_]+\b(?![\w.]*@)")
_SPEECH = re.compile(f"^{QUOTED}|{QUOTED}{{40}}")


def lasting_statements(message: str, sentences: Sequence[Sentence]) -> tuple[Statement, ...]:
    commands = [span for span, _ in intent.locate(message)]
    earnest = {each.start: each.view for each in speech.earnest_sentences(message)}
    found: dict[str, Statement] = {}
    for sentence in sentences:
        if sentence.start not in earnest or any(sentence.start in span for span in commands):
            continue
        for clauses in _runs(sentence, earnest[sentence.start]):
            statement = _statement(sentence, clauses)
            if len(statement.text) <= FACT_CHARS:
                found.setdefault(statement.text.casefold(), statement)
        if sentence.text.endswith((":", "：")) and sentence.clauses and sentence.clauses[-1].kind == "request":
            break  # What follows is the material of that request.
    return tuple(found.values())[:MOST_STATEMENTS]


def _runs(sentence: Sentence, view: str) -> Iterator[list[Clause]]:
    """Each lasting clause, with those after it that only go on about it."""
    run: list[Clause] = []
    for number, clause in enumerate(sentence.clauses):
        own_view = view[clause.start : clause.end]
        beside = sentence.clauses[max(number - 1, 0) : number + 2]
        if run and _goes_on(run[-1], clause, own_view):
            run.append(clause)
            continue
        if run:
            yield run
        has_company = any(each is not clause and each.lasting > _LASTING_FRAGMENT for each in beside)
        run = [clause] if _stands_alone(clause, own_view, has_company) else []
    if run:
        yield run


def _stands_alone(clause: Clause, view: str, has_company: bool) -> bool:
    if _refers_back(view) or _SPEECH.search(view) or _CODE.search(clause.text) or clause.text.endswith(("?", "？")):
        return False
    if width(clause.text) <= _FRAGMENT_WIDTH and not has_company:
        return clause.lasting > _LASTING_FRAGMENT and _is_personal(view)
    return clause.lasting > (_LASTING_WISH if clause.kind == "wish" else _LASTING)


def _goes_on(before: Clause, clause: Clause, view: str) -> bool:
    """As "she's 4" does after "my daughter", and "a used Golf" after "bought a car"."""
    if clause.kind == "request" or clause.is_sensitive != before.is_sensitive:
        return False
    if _refers_back(view):
        return clause.lasting > _LASTING and group_of(before.subject) == "family"
    is_short = width(clause.text) <= _APPOSITION_WIDTH and not _is_personal(view)
    return is_short and clause.lasting > _LASTING and clause.subject == before.subject


def _refers_back(view: str) -> bool:
    return bool(language_of(view)["clauses.follows"].match(view))


def _is_personal(view: str) -> bool:
    """In a language that drops its pronouns, or whose pronouns we do not know, any clause may be."""
    return not view.isascii() or " " in view


def _statement(sentence: Sentence, clauses: Sequence[Clause]) -> Statement:
    first = clauses[0]
    quote = sentence.text[first.start : clauses[-1].end]
    quote += ")" * (quote.count("(") > quote.count(")") and sentence.text[clauses[-1].end :].startswith(")"))
    words = quote
    if not any(map(str.isalpha, quote)):
        words = f"{first.subject}: {quote}"
    text = as_sentence(Words(words, plain(words)), language_of(plain(words)))
    kind: FactKind = "instruction" if first.kind == "wish" else "fact"
    return Statement(text, quote, kind, first.subject, any(each.is_sensitive for each in clauses))
