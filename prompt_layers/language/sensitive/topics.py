"""Where a sentence touches health, politics, religion, sexuality or another person's private affairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from prompt_layers.language.sensitive.languages import (
    DEFAULT,
    ENGLISH,
    FURTHER,
    Language,
    languages_of,
    possible_languages,
)
from prompt_layers.language.sensitive.vocabulary import Hit, Token, Vocabulary, tokenise

TOPICS = ("health", "politics", "religion", "sexuality")
OTHERS = "others"

_WAYS = ("always", "be", "have", "open")
_SUBJECTS = ("not_human", "person", "self")
_CONTEXTS = ("being", "having", "degree", "ending", "impersonal", "working", "allergy", *_SUBJECTS)
# A shorter term is too often an everyday word of another language.
_SHORTEST_LOANWORD = 6
_SHORTEST_DISTINCT = 8
_SHORTEST_DISTINCT_WITH_ACCENT = 5
_SHORTEST_BEFORE_SUFFIX = 2
_REACH = 12
_PAIR_GAP = 2


@dataclass(frozen=True, slots=True)
class Mention:
    topic: str
    start: int
    language: Language
    """Whose list it is on."""


@dataclass(frozen=True, slots=True)
class _Lists:
    terms: Vocabulary
    pairs: Vocabulary
    context: Vocabulary
    suffixes: tuple[str, ...]
    drug_suffixes: tuple[str, ...]


def find_topics(sentence: str) -> list[Mention]:
    """By the lists of the sentence's own language, so that a word of one does not fire in another."""
    tokens = tokenise(sentence)
    spoken = languages_of(sentence) or [DEFAULT]
    if mentions := [mention for language in spoken for mention in _find_in(language, sentence, tokens)]:
        return mentions
    guessed = _guess_by_terms(sentence, tokens, spoken)
    return [mention for language in guessed for mention in _find_in(language, sentence, tokens)]


def _find_in(language: Language, sentence: str, tokens: Sequence[Token]) -> list[Mention]:
    lists = _lists(language)
    hits = lists.terms.find(tokens)
    taken = {position for hit in hits if "harmless" in hit.kinds for position in range(hit.first, hit.past)}
    unlisted = (*_by_suffix(tokens, lists.suffixes), *_by_pair(tokens, lists.pairs))
    hits += [hit for hit in unlisted if taken.isdisjoint(range(hit.first, hit.past))]
    if not hits:
        return []
    reading = _Reading(sentence, tokens, language)
    found = ((reading.topic(hit), hit) for hit in sorted(hits, key=lambda hit: hit.first))
    return [Mention(topic, tokens[hit.first].start, language) for topic, hit in found if topic]


@cache
def _lists(language: Language) -> _Lists:
    terms = {f"{topic}.{how}": language.terms(f"{topic}.{how}") for topic in TOPICS for how in _WAYS}
    terms[OTHERS] = language.terms("others.private")
    terms["harmless"] = language.terms("topics.harmless")
    drug_suffixes = language.phrases("health.drug_suffixes")
    if language is not DEFAULT:
        for topic in TOPICS:
            terms[f"{topic}.always"] += _loanwords(f"{topic}.always")
        drug_suffixes += _loanwords("health.drug_suffixes")
    halves = [f"{topic}.{half}" for topic in TOPICS for half in ("thing", "with")]
    return _Lists(
        terms=Vocabulary(terms),
        pairs=Vocabulary({half: language.terms(half) for half in halves}),
        context=Vocabulary({kind: language.terms(f"topics.{kind}") for kind in _CONTEXTS}),
        suffixes=(*language.phrases("health.suffixes"), *drug_suffixes),
        drug_suffixes=tuple(drug_suffixes),
    )


def _loanwords(name: str) -> list[str]:
    """The English terms that count in every language, such as the names of drugs."""
    return [term for term in ENGLISH.phrases(name) if len(term) >= _SHORTEST_LOANWORD]


def _guess_by_terms(sentence: str, tokens: Sequence[Token], spoken: Sequence[Language]) -> list[Language]:
    """For a title or a fragment with few common words: the languages that list one of its long words."""
    codes = {code for hit in _distinct_terms().find(tokens) for code in hit.kinds}
    # A term that has been found harmless, as in "diabetes dataset", is not tried again.
    if not codes or any(_lists(language).terms.find(tokens) for language in spoken):
        return []
    return [language for language in possible_languages(sentence) if language.code in codes]


@cache
def _distinct_terms() -> Vocabulary:
    by_code = {}
    for language in FURTHER:
        terms = [term for topic in TOPICS for term in language.terms(f"{topic}.always")]
        by_code[language.code] = [term for term in terms if _is_distinct(term)]
    return Vocabulary(by_code)


def _is_distinct(term: str) -> bool:
    return len(term) >= (_SHORTEST_DISTINCT if term.isascii() else _SHORTEST_DISTINCT_WITH_ACCENT)


def _by_suffix(tokens: Sequence[Token], suffixes: tuple[str, ...]) -> list[Hit]:
    """Conditions and drugs that no list holds: "-itis", "-azepam"."""
    return [
        Hit(frozenset({"health.always"}), position, position + 1)
        for position, token in enumerate(tokens)
        if token.word[_SHORTEST_BEFORE_SUFFIX:].endswith(suffixes)
    ]


def _by_pair(tokens: Sequence[Token], pairs: Vocabulary) -> Iterator[Hit]:
    """Two everyday words that tell something only side by side: "torn" and "meniscus", "left" and "church"."""
    for one, other in pairwise(pairs.find(tokens)):
        between = tokens[one.past : other.first]
        if len(between) > _PAIR_GAP or not all(token.word.isalnum() for token in between):
            continue
        for topic in TOPICS:
            thing, partner = f"{topic}.thing", f"{topic}.with"
            if (thing in one.kinds and partner in other.kinds) or (partner in one.kinds and thing in other.kinds):
                yield Hit(frozenset({f"{topic}.always"}), one.first, other.past)


class _Reading:
    """The words around a sentence's terms, which decide whether each tells something about somebody."""

    def __init__(self, sentence: str, tokens: Sequence[Token], language: Language) -> None:
        self._language = language
        self._lists = _lists(language)
        self._sentence = sentence
        self._tokens = tokens
        self._ending_at = {hit.past: hit for hit in self._lists.context.find(tokens)}

    def topic(self, hit: Hit) -> str | None:
        if "harmless" in hit.kinds:
            return None
        for topic in TOPICS:
            if self._tells(topic, hit):
                return topic
        return OTHERS if OTHERS in hit.kinds and self._is_about_another(hit) else None

    def _tells(self, topic: str, hit: Hit) -> bool:
        follower = self._lists.context.at(self._tokens, hit.past)
        after = follower.kinds if follower else frozenset()
        frame = self._frame(hit)
        ends = hit.past == len(self._tokens) or not self._tokens[hit.past].word.isalnum() or "ending" in after
        said = (
            f"{topic}.always" in hit.kinds
            or (f"{topic}.be" in hit.kinds and "being" in frame and ends)
            or (f"{topic}.have" in hit.kinds and "having" in frame)
            or (f"{topic}.open" in hit.kinds and not self._allergy_follows(hit))
        )
        # "cancer research", "works on a diabetes app"
        if not said or "impersonal" in after or "working" in frame:
            return False
        if topic != "health":
            return True
        return not ("allergy" in frame | after or self._is_allergen(hit) or self._subject(hit)[0] == "not_human")

    def _is_allergen(self, hit: Hit) -> bool:
        """A drug further down a list: "allergic to nuts and penicillin"."""
        verbs = (each.kinds for each in self._before(hit) if each.kinds & {"allergy", "having", "being"})
        if not self._tokens[hit.first].word.endswith(self._lists.drug_suffixes):
            return False
        return "allergy" in next(verbs, ()) or (self._language is not DEFAULT and self._allergy_follows(hit))

    def _allergy_follows(self, hit: Hit) -> bool:
        following = (self._ending_at.get(position) for position in range(hit.past + 1, hit.past + 6))
        if any(each and "allergy" in each.kinds for each in following):
            return True
        endings = tuple(self._language.phrases("topics.allergy_endings"))
        return any(token.word.endswith(endings) for token in self._tokens[hit.past : hit.past + 5])

    def _frame(self, hit: Hit) -> frozenset[str]:
        """The kinds of the phrase just before a term, past such words as "a" and "very"."""
        position = hit.first
        kinds: frozenset[str] = frozenset()
        while (before := self._ending_at.get(position)) and hit.first - position < _REACH:
            kinds |= before.kinds
            if "degree" not in before.kinds:
                break
            position = before.first
        return kinds

    def _before(self, hit: Hit) -> Iterator[Hit]:
        positions = range(hit.first + 1, max(hit.first - _REACH, 0), -1)
        return (self._ending_at[position] for position in positions if position in self._ending_at)

    def _subject(self, hit: Hit) -> tuple[str | None, int]:
        """Who was named last, and the position after that."""
        for before in self._before(hit):
            for kind in _SUBJECTS:
                if kind in before.kinds:
                    return kind, before.past
        return None, 0

    def _is_about_another(self, hit: Hit) -> bool:
        kind, position = self._subject(hit)
        if kind == "person":
            return True
        if self._language is not DEFAULT:
            return False  # A capital does not show a name in every language.
        between = self._tokens[max(position, hit.first - 3) : hit.first]
        if kind is None and 0 < hit.first <= 4 and all(len(token.word) == 1 for token in between):
            return not between[0].word.isascii()  # A name in a script without capitals.
        known = {token for at, token in enumerate(self._tokens[: hit.first], 1) if at in self._ending_at}
        return any(self._sentence[token.start].isupper() and token not in known for token in between)
