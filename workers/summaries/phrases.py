"""The few phrases that name what some texts are about."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prompt_layers.language.vocabulary import Word, read, substance, unspaced, vocabulary

_MOST_WORDS = 3
_MOST_CHARACTERS = 40
_ADJECTIVES = frozenset({"new", "good", "great", "best", "first", "last", "own", "big", "small", "long"})
_ARTICLES = frozenset({"a", "an", "the", "my", "our", "this"})
_LENGTH_BONUS = {1: 1.0, 2: 1.7, 3: 1.9}


class _Candidate(NamedTuple):
    stems: tuple[str, ...]
    spelling: str
    fit: float
    before: str = ""


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    stems: tuple[str, ...]
    texts: int
    """How many of the texts hold it."""
    score: float
    after: str
    """The word that most often stands before it, such as "my" or "a"."""
    fit: float
    """How much it looks like a whole noun phrase, on average: 1 after an article, with no verb in it."""

    @property
    def nominal(self) -> bool:
        return self.fit >= 0.65


def key_phrases(texts: Sequence[str], rarity: Callable[[str], float] = lambda stem: 1.0) -> list[Phrase]:
    """The best first, and no two with a word in common. `rarity` weighs a stem, from 0 to 1."""
    spellings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    befores: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    fitness: dict[tuple[str, ...], dict[int, float]] = defaultdict(dict)
    for number, text in enumerate(texts):
        for stems, spelling, fit, before in _candidates(text):
            spellings[stems][spelling] += 1
            befores[stems][before] += 3 if before in _ARTICLES else 1
            fitness[stems][number] = max(fit, fitness[stems].get(number, 0))

    phrases = []
    for stems, fits in fitness.items():
        score = sum(fits.values()) * _LENGTH_BONUS[min(len(stems), _MOST_WORDS)] * max(map(rarity, stems))
        score *= max(map(substance, stems))
        after, fit = befores[stems].most_common(1)[0][0], sum(fits.values()) / len(fits)
        phrases.append(Phrase(_usual(spellings[stems]), stems, len(fits), score, after, fit))
    chosen: list[Phrase] = []
    taken: set[str] = set()
    for phrase in sorted(phrases, key=lambda phrase: -phrase.score):
        if taken.isdisjoint(phrase.stems):
            chosen.append(phrase)
            taken.update(phrase.stems)
    return chosen


def _usual(spellings: Counter[str]) -> str:
    """A capital that only starts a sentence gives way to the spelling without it."""
    usual = spellings.most_common(1)[0][0]
    lowered = usual[0].lower() + usual[1:]
    return lowered if lowered in spellings else usual


def _candidates(text: str) -> Iterator[_Candidate]:
    """Each stretch of subject words, with how much it looks like a whole noun phrase."""
    known = vocabulary()
    for before, run in _runs(text):
        if unspaced(run[0].form):
            yield from _unspaced_candidates(run[0].form)
            continue
        for first in range(len(run)):
            for last in range(first, min(first + _MOST_WORDS, len(run))):
                part = run[first : last + 1]
                spelling = text[part[0].start : part[-1].end].removesuffix("'s").removesuffix("’s")
                if len(spelling) > _MOST_CHARACTERS:
                    break
                introduced = before in known.before_nouns
                fit = 1.0 if introduced else 0.6
                if first > 0 and not run[first - 1].verbal:
                    fit *= 0.7
                if last + 1 < len(run) and not run[last + 1].verbal:
                    fit *= 0.6
                if part[-1].verbal:
                    fit *= 0.6 if introduced and last + 1 == len(run) and before != "which" else 0.25
                if any(word.verbal for word in part[:-1]) and not (introduced and first == 0):
                    fit *= 0.5
                if part[0].start > 0 and spelling[0].isupper():
                    fit *= 1.2
                yield _Candidate(tuple(word.stem for word in part), spelling, fit, "" if first else before)


def _unspaced_candidates(run: str) -> Iterator[_Candidate]:
    for size in range(2, min(len(run), 6) + 1):
        for start in range(len(run) - size + 1):
            part = run[start : start + size]
            at_edges = (start == 0) + (start + size == len(run))
            yield _Candidate(tuple(part[at : at + 2] for at in range(size - 1)), part, 0.6 + 0.2 * at_edges)


def _runs(text: str) -> Iterator[tuple[str, list[Word]]]:
    """Subject words that follow each other with only a space between, and the word that introduces them."""
    before, run = "", list[Word]()
    for word in read(text):
        adjoins = bool(run) and text[run[-1].end : word.start] == " "
        if run and not (word.topical and adjoins and not unspaced(word.form) and not unspaced(run[-1].form)):
            yield before, run
            before, run = "", []
        if word.topical:
            run.append(word)
        elif word.form not in _ADJECTIVES:
            before = word.form
    if run:
        yield before, run
