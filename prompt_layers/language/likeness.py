"""How far a text rests on other texts: by its names and figures, by its words, and by its meaning."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from prompt_layers.language import keywords
from prompt_layers.language.analysis import Clause
from prompt_layers.language.words import UNSPACED, fold, terms

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

_RELATED = 0.4
_FAINT = 0.18
"""Enough between two texts on one subject, as "we broke up" and "I am single" are."""
_SAME_SUBJECT = 0.9
_PARAPHRASE = 0.55
_TRANSLATION = 0.8
_SAME_NAME = 0.85
_SAME_NAME_UNSPACED = 0.75
_NEW_TERMS = 2
_MOST_WORDS = 40

_ADDRESS = re.compile(r"[a-z0-9][a-z0-9_+-]{0,63}(?:(?:://|[.@/?=&#])[a-z0-9_%+-]{1,200})+")
_DOMAIN = re.compile(r"@|://|[a-z0-9]{2}\.[a-z]{2}")
_FIGURE = re.compile(r"(\d{1,3}(?:[,. ]\d{3})+(?!\d)|\d+)(k\b)?")
_WORD = re.compile(rf"[^\W\d{UNSPACED}]{{3,}}")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{2,}}")


def addresses_stand(text: str, sources: Sequence[str]) -> bool:
    """Each e-mail address and link of the text is one of the sources', with or without its scheme."""
    known = {each for source in sources for each in _addresses(source)}
    return _addresses(text) <= known


def figures_stand(text: str, sources: Sequence[str]) -> bool:
    """However they are written: "78k" is "78,000"."""
    known: set[str] = set()
    for source in map(fold, sources):
        known.update(re.findall(r"\d+", source))
        known.update(map(_number, _FIGURE.finditer(source)))
    return all(_number(figure) in known for figure in _FIGURE.finditer(fold(text)))


def names_stand(text: str, sources: Sequence[str], quote: str = "", analyzer: "Analyzer | None" = None) -> bool:
    """A name may also respell a word of the quote: "January" for "jan", "German" for "Deutsch"."""
    known = {term for source in sources for term in terms(source)}
    quoted = _words(quote)
    wanted = keywords.names(text)
    for word in _WORD.findall(text):
        [term, *_] = terms(word)
        if term not in wanted or any(keywords.alike(term, other) for other in known):
            continue
        if any(fold(word).startswith(fold(each)) for each in quoted if keywords.content_terms(each)):
            continue
        if any(fold(each).endswith(fold(word)) for each in quoted):
            continue
        if analyzer is None or not _translates(analyzer, word, quoted):
            return False
    return True


def bears_on(text: str, sources: Sequence[str], analyzer: "Analyzer | None") -> bool:
    """It shares a word with one of them, or is near one in meaning."""
    wanted = keywords.content_terms(text)
    if len(_new_terms(text, sources)) < len(wanted):
        return True
    if analyzer is None:
        return False
    own = analyzer.read(text)
    for source in map(analyzer.read, sources):
        is_same_subject = shared_subject(own, source) >= _SAME_SUBJECT and not keywords.names(text)
        if similarity(own, source) >= (_FAINT if is_same_subject else _RELATED):
            return True
    return False


def is_borne_out(text: str, sources: Sequence[str], analyzer: "Analyzer | None") -> bool:
    """It says what they say, in their words, in a few others, or in another language."""
    new = len(_new_terms(text, sources))
    wanted = len(keywords.content_terms(text))
    if wanted and new <= min(wanted // 3, _NEW_TERMS):
        return True
    if analyzer is None:
        return False
    own = analyzer.read(text)
    nearest = max(similarity(own, analyzer.read(source)) for source in {*sources, " ".join(sources)})
    return nearest >= (_PARAPHRASE if new <= _NEW_TERMS else _TRANSLATION)


def similarity(first: Clause, second: Clause) -> float:
    return float(first.vector @ second.vector)


def shared_subject(first: Clause, second: Clause) -> float:
    """1 if both are surely on the same subject, 0 if on different ones."""
    return float(sum((chance * second.subjects[name]) ** 0.5 for name, chance in first.subjects.items()))


def _new_terms(text: str, sources: Sequence[str]) -> set[str]:
    known = {term for source in sources for term in terms(source)}
    return {term for term in keywords.content_terms(text) if not any(keywords.alike(term, each) for each in known)}


def _addresses(text: str) -> set[str]:
    found = [each for each in _ADDRESS.findall(fold(text)) if _DOMAIN.search(each)]
    return {each.rpartition("://")[2].removeprefix("www.") for each in found}


def _number(figure: re.Match[str]) -> str:
    return re.sub(r"\D", "", figure[1]) + ("000" if figure[2] else "")


def _words(text: str) -> list[str]:
    """In a script without spaces, any two or three characters may be a word."""
    found: list[str] = _WORD.findall(text)
    for run in _UNSPACED_RUN.findall(text):
        found += [run[at : at + size] for at in range(len(run) - 1) for size in (2, 3)]
    return list(dict.fromkeys(found))[:_MOST_WORDS]


def _translates(analyzer: "Analyzer", name: str, words: Sequence[str]) -> bool:
    meaning = analyzer.encoder.encode(name).vector
    for word in words:
        least = _SAME_NAME_UNSPACED if _UNSPACED_RUN.match(word) else _SAME_NAME
        if meaning @ analyzer.encoder.encode(word).vector >= least:
            return True
    return False
