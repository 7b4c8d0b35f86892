"""Which of a message's labelled clauses become guesses, and in what words."""

import re
from collections.abc import Iterator, Sequence

from prompt_layers.language import features, intent, rarity, speech
from prompt_layers.language.analysis import Clause, Sentence, Statement
from prompt_layers.language.classifiers import classifier
from prompt_layers.language.clauses import Clause as Words
from prompt_layers.language.clauses import as_sentence
from prompt_layers.language.rules import QUOTED, language_of, plain
from prompt_layers.language.sensitive.spans import PLACEHOLDER
from prompt_layers.language.subjects import group_of
from prompt_layers.language.words import stem, width
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 12

_KEEP = 0.62
_KEEP_IN_INTRODUCTION = 0.45
"""For a message in which two other clauses are kept: the user is telling of themselves."""
_SURE = 0.9
_NAME_ZIPF = 4.0
_LASTING = 0.4
"""For a clause that only goes on about the one before it."""
_APPOSITION_WIDTH = 20
_BARE_NEWS_WIDTH = 14
_RUN_CLAUSES = 3
_CODE = re.compile(r"[{}=<>|\\`]|\w\(\)|\b[a-z]+(?:[A-Z][a-z]{3,})+\b|\b[a-z]+_[a-z_]+\b(?![\w.]*@)")
_PAUSE = re.compile("[,;，；]")
_SPEECH = re.compile(f"^{QUOTED}|{QUOTED}{{40}}")


def lasting_statements(message: str, sentences: Sequence[Sentence]) -> tuple[Statement, ...]:
    commands = [span for span, _ in intent.locate(message)]
    earnest = {each.start: each.view for each in speech.earnest_sentences(message)}
    found: dict[str, Statement] = {}
    for sentence, kept in zip(sentences, _kept(sentences), strict=True):
        if sentence.start not in earnest or any(sentence.start in span for span in commands):
            continue
        for clauses in _runs(sentence.clauses, kept, earnest[sentence.start]):
            statement = _statement(sentence, clauses)
            if len(statement.text) <= FACT_CHARS:
                found.setdefault(statement.text.casefold(), statement)
        if sentence.text.endswith((":", "：")) and sentence.clauses and sentence.clauses[-1].kind == "request":
            break  # What follows is the material of that request.
    return tuple(found.values())[:MOST_STATEMENTS]


def _kept(sentences: Sequence[Sentence]) -> list[list[bool]]:
    """For each clause of each sentence, whether it says something lasting."""
    chances = []
    for number, sentence in enumerate(sentences):
        chances.append([_chance(sentences, number, place) for place in range(len(sentence.clauses))])
    sure = sum(chance > _KEEP for own in chances for chance in own)
    least = _KEEP_IN_INTRODUCTION if sure >= 2 else _KEEP
    return [[chance > least for chance in own] for own in chances]


def _chance(sentences: Sequence[Sentence], number: int, place: int) -> float:
    """The clause is judged alone, and among its neighbours, which counts twice."""
    clause = sentences[number].clauses[place]
    in_context = classifier("keep").judge(features.in_context(sentences, number, place))["keep"]
    beside_fact = any(each is not clause and each.lasting > _SURE for each in sentences[number].clauses)
    if beside_fact and _gives_name(clause):
        return 1
    return (clause.lasting + 2 * in_context) / 3


def _gives_name(clause: Clause) -> bool:
    """The encoder does not know most first names, and so cannot tell "im Ilse" from any two words."""
    view = plain(clause.text)
    language = language_of(view)
    found = language["clauses.name"].fullmatch(view)
    is_rare = found is not None and (rarity.zipf(stem(found["name"]), language.frequencies) or 0) < _NAME_ZIPF
    return is_rare and clause.subject == "name"


def _runs(clauses: Sequence[Clause], kept: Sequence[bool], view: str) -> Iterator[Sequence[Clause]]:
    """Each lasting clause of a sentence, with the one that it leans on, and those that only go on about it."""
    views = [view[clause.start : clause.end] for clause in clauses]
    free = 0
    for at, clause in enumerate(clauses):
        if at < free or not kept[at] or clause.text.endswith(("?", "？")) or _is_supposed(view[: clause.start]):
            continue
        first = at - 1 if _leans(views[at]) else at
        last = at
        for later in range(at + 1, min(at + _RUN_CLAUSES, len(clauses))):
            if _goes_on(clause, clauses[later], views[later]):
                last = later
            elif kept[later] or clauses[later].kind == "request" or clauses[later].is_sensitive:
                break
        if first >= free and all(map(_is_own_prose, clauses[first : last + 1], views[first : last + 1])):
            free = last + 1
            yield clauses[first : last + 1]


def _is_supposed(before: str) -> bool:
    """An "if" stands before the clause, and no pause between: "if i lived in rome and had two kids"."""
    since_pause = _PAUSE.split(before)[-1].strip()
    return bool(language_of(since_pause)["speech.condition"].search(since_pause))


def _is_own_prose(clause: Clause, view: str) -> bool:
    return not (_SPEECH.search(view) or PLACEHOLDER.search(view) or _CODE.search(clause.text))


def _goes_on(before: Clause, clause: Clause, view: str) -> bool:
    """As "she's 4" does after "my daughter", "a used Golf" after "bought a car", and a place after "finally moved"."""
    if clause.is_sensitive != before.is_sensitive or clause.kind == "request":
        return False
    if _leans(view):
        return clause.lasting > _LASTING
    if language_of(view)["clauses.personal"].search(view):
        return False
    if before.kind == "change" and width(before.text) <= _BARE_NEWS_WIDTH and clause.start <= before.end + 2:
        return group_of(clause.subject) == group_of(before.subject)
    if clause.lasting < _LASTING:
        return False
    if group_of(before.subject) == "family" and clause.subject in ("name", "age"):
        return True
    return width(clause.text) <= _APPOSITION_WIDTH and clause.subject == before.subject


def _leans(view: str) -> bool:
    """It has a pronoun that only the clause before it explains."""
    return bool(language_of(view)["clauses.leans"].search(view))


def _statement(sentence: Sentence, clauses: Sequence[Clause]) -> Statement:
    first = clauses[0]
    quote = sentence.text[first.start : clauses[-1].end]
    quote += ")" * (quote.count("(") > quote.count(")") and sentence.text[clauses[-1].end :].startswith(")"))
    main = max(clauses, key=lambda each: each.lasting)
    words = quote if any(map(str.isalpha, quote)) else f"{main.subject}: {quote}"
    text = as_sentence(Words(words, plain(words)), language_of(plain(words)))
    kind: FactKind = "instruction" if main.kind == "wish" else "fact"
    return Statement(text, quote, kind, main.subject, next((each.topic for each in clauses if each.is_sensitive), None))
