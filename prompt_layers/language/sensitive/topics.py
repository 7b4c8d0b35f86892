"""Where a sentence touches health, politics, religion, sexuality or another person's private affairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prompt_layers.language.sensitive.languages import phrases
from prompt_layers.language.sensitive.vocabulary import Hit, Token, Vocabulary, tokenise

TOPICS = ("health", "politics", "religion", "sexuality")
OTHERS = "others"

_WAYS = ("always", "be", "have", "open")
_SUBJECTS = ("not_human", "person", "self")
_TERMS = Vocabulary(
    {
        **{f"{topic}.{how}": phrases(f"{topic}.{how}") for topic in TOPICS for how in _WAYS},
        OTHERS: phrases("others.private"),
        "harmless": phrases("topics.harmless"),
    }
)
_PAIRS = Vocabulary({f"{topic}.{half}": phrases(f"{topic}.{half}") for topic in TOPICS for half in ("thing", "with")})
_CONTEXT = Vocabulary(
    {
        kind: phrases(f"topics.{kind}")
        for kind in ("being", "having", "degree", "ending", "impersonal", "working", "allergy", *_SUBJECTS)
    }
)
_DRUG_SUFFIXES = tuple(phrases("health.drug_suffixes"))
_SUFFIXES = (*phrases("health.suffixes"), *_DRUG_SUFFIXES)
_SHORTEST_BEFORE_SUFFIX = 2
_REACH = 12
_PAIR_GAP = 2


@dataclass(frozen=True, slots=True)
class Mention:
    topic: str
    start: int


def find_topics(sentence: str) -> list[Mention]:
    tokens = tokenise(sentence)
    hits = _TERMS.find(tokens)
    taken = {position for hit in hits if "harmless" in hit.kinds for position in range(hit.first, hit.past)}
    hits += [hit for hit in (*_by_suffix(tokens), *_by_pair(tokens)) if taken.isdisjoint(range(hit.first, hit.past))]
    if not hits:
        return []
    reading = _Reading(sentence, tokens)
    found = ((reading.topic(hit), hit) for hit in sorted(hits, key=lambda hit: hit.first))
    return [Mention(topic, tokens[hit.first].start) for topic, hit in found if topic]


def _by_suffix(tokens: Sequence[Token]) -> list[Hit]:
    """Conditions and drugs that no list holds: "-itis", "-azepam"."""
    return [
        Hit(frozenset({"health.always"}), position, position + 1)
        for position, token in enumerate(tokens)
        if token.word[_SHORTEST_BEFORE_SUFFIX:].endswith(_SUFFIXES)
    ]


def _by_pair(tokens: Sequence[Token]) -> Iterator[Hit]:
    """Two everyday words that tell something only side by side: "torn" and "meniscus", "left" and "church"."""
    for one, other in pairwise(_PAIRS.find(tokens)):
        between = tokens[one.past : other.first]
        if len(between) > _PAIR_GAP or not all(token.word.isalnum() for token in between):
            continue
        for topic in TOPICS:
            thing, partner = f"{topic}.thing", f"{topic}.with"
            if (thing in one.kinds and partner in other.kinds) or (partner in one.kinds and thing in other.kinds):
                yield Hit(frozenset({f"{topic}.always"}), one.first, other.past)


class _Reading:
    """The words around a sentence's terms, which decide whether each tells something about somebody."""

    def __init__(self, sentence: str, tokens: Sequence[Token]) -> None:
        self._sentence = sentence
        self._tokens = tokens
        self._ending_at = {hit.past: hit for hit in _CONTEXT.find(tokens)}

    def topic(self, hit: Hit) -> str | None:
        if "harmless" in hit.kinds:
            return None
        for topic in TOPICS:
            if self._tells(topic, hit):
                return topic
        return OTHERS if OTHERS in hit.kinds and self._is_about_another(hit) else None

    def _tells(self, topic: str, hit: Hit) -> bool:
        follower = _CONTEXT.at(self._tokens, hit.past)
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
        return self._tokens[hit.first].word.endswith(_DRUG_SUFFIXES) and "allergy" in next(verbs, ())

    def _allergy_follows(self, hit: Hit) -> bool:
        following = (self._ending_at.get(position) for position in range(hit.past + 1, hit.past + 6))
        return any(each and "allergy" in each.kinds for each in following)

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
        between = self._tokens[max(position, hit.first - 3) : hit.first]
        if kind is None and 0 < hit.first <= 4 and all(len(token.word) == 1 for token in between):
            return not between[0].word.isascii()  # A name in a script without capitals.
        known = {token for at, token in enumerate(self._tokens[: hit.first], 1) if at in self._ending_at}
        return any(self._sentence[token.start].isupper() and token not in known for token in between)
