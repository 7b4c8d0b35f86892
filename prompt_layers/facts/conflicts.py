"""What happens when a new fact meets the old ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from prompt_layers.language.claims import Claim, parse
from prompt_layers.language.keywords import probe
from prompt_layers.language.rules import Languages, builtin, language_of, plain
from prompt_layers.language.subjects import group_of
from prompt_layers.language.written_dates import WRITTEN_DATE
from prompt_layers.records import RANK, Fact

Relation = Literal["unrelated", "repeats", "refines", "contradicts"]

_SOMETIMES_SEVERAL = frozenset({"employer", "job_title", "car"})
"""Keys of which most people have one value, and some have two."""
_GROUP_OF_KEY = {"home_city": "home", "employer": "work", "job_title": "work", "car": "things"}


@dataclass(frozen=True, slots=True)
class Add:
    doubtful: bool = False
    """It may contradict a fact that stands. Both stay, and the older keeps the key."""


@dataclass(frozen=True, slots=True)
class Confirm:
    fact: Fact


@dataclass(frozen=True, slots=True)
class Supersede:
    facts: tuple[Fact, ...]


@dataclass(frozen=True, slots=True)
class Refuse:
    by: Fact
    reason: Literal["rank", "older", "conflict", "retired"]


def derive_key(text: str, languages: Languages | None = None, *, subject: str | None = None) -> str | None:
    """A denial takes no key: "I don't live in Paris" must not displace "I live in Lyon"."""
    claim = parse(text, languages)
    return None if claim.negated or _misread(claim, subject) else claim.key


def _misread(claim: Claim, subject: str | None) -> bool:
    """The wording gives a key that the classifier rules out, as in "we moved to Buildkite"."""
    return subject is not None and claim.key in _GROUP_OF_KEY and group_of(subject) != _GROUP_OF_KEY[claim.key]


def contradicts(a: str, b: str, languages: Languages | None = None) -> bool:
    return relation(a, b, languages) == "contradicts"


def relation(new: str, old: str, languages: Languages | None = None) -> Relation:
    return relate(parse(new, languages), parse(old, languages))


def relate(new: Claim, old: Claim) -> Relation:
    if new.negated != old.negated:
        denial, statement = (new, old) if new.negated else (old, new)
        denies_value = denial.key is not None and (denial.key, denial.value) == (statement.key, statement.value)
        denies_all = denial.core and denial.core in (statement.core, statement.head)
        return "contradicts" if denies_all or (denies_value and not denial.detail) else "unrelated"
    if new.core and new.core == old.core:
        return "repeats"
    if not new.negated and (_drops(new, old) or _drops(old, new)):
        return "contradicts"
    if new.negated or new.key is None or new.key != old.key:
        return "unrelated"
    if new.value == old.value and set(new.detail) <= set(old.detail):
        return "repeats"
    return "refines" if new.value == old.value and set(old.detail) <= set(new.detail) else "contradicts"


def _drops(claim: Claim, other: Claim) -> bool:
    """The other says the same of the very value that this one has given up."""
    rest = other.core[: len(other.core) - len(claim.dropped)]
    return bool(claim.dropped) and other.core == rest + claim.dropped and claim.core[: len(rest)] == rest != ()


def resolve(
    new: Fact, existing: Sequence[Fact], *, replace: bool, languages: Languages | None = None
) -> Add | Confirm | Supersede | Refuse:
    claim = parse(new.text, languages)
    near = _prefilter(new, claim, languages)
    related = [(fact, _relate_facts(new, claim, fact, languages)) for fact in existing if near(fact)]
    opposed = [fact for fact, kind in related if kind == "contradicts"]
    rivals = [fact for fact in opposed if _is_clear(new, claim, fact, languages)]
    same = [fact for fact, kind in related if kind in ("repeats", "refines")]
    if refusal := _refusal(new, rivals, replace=replace):
        return refusal
    if not rivals and not same:
        return Add(doubtful=bool(opposed))
    outranking = [fact for fact in same if _outranks(fact, new)]
    repeated = [fact for fact, kind in related if kind == "repeats"]
    if not rivals and (outranking or len(repeated) == len(same)):
        return Confirm(max(outranking or repeated, key=lambda fact: (fact.key == new.key, RANK[fact.source])))
    if holder := next((fact for fact in outranking if new.key and fact.key == new.key), None):
        return Confirm(holder)
    return Supersede(tuple(fact for fact in rivals + same if fact not in outranking))


def contradicted(new: Fact, existing: Sequence[Fact], languages: Languages | None = None) -> list[Fact]:
    claim = parse(new.text, languages)
    near = _prefilter(new, claim, languages)
    return [fact for fact in existing if near(fact) and _relate_facts(new, claim, fact, languages) == "contradicts"]


def _refusal(new: Fact, rivals: Sequence[Fact], *, replace: bool) -> Refuse | None:
    """A system fact outranks all. Among the user's own words the newer wins, however each was said."""
    trusted = [fact for fact in rivals if fact.source == "system"]
    if trusted and new.source != "system":
        return Refuse(trusted[0], "rank")
    peers = trusted if new.source == "system" else rivals
    if newer := [fact for fact in peers if fact.confirmed_at > new.confirmed_at]:
        return Refuse(max(newer, key=lambda fact: fact.confirmed_at), "older")
    binding = [fact for fact in peers if RANK[fact.source] >= RANK[new.source]]
    return Refuse(binding[0], "conflict") if binding and not replace else None


def _outranks(known: Fact, new: Fact) -> bool:
    """For two that say the same: the known one keeps its wording."""
    return (RANK[known.source], known.confirmed_at) > (RANK[new.source], new.confirmed_at)


def _is_clear(new: Fact, claim: Claim, old: Fact, languages: Languages | None) -> bool:
    """Whether a contradiction is beyond doubt. If it is not, both facts stand."""
    if "system" in (new.source, old.source):
        return True
    known = parse(old.text, languages)
    is_denial = claim.negated or known.negated or bool(claim.dropped)
    if new.key != claim.key and not is_denial:
        return True  # the caller has given the key
    if new.expires_at is not None and old.expires_at is None and WRITTEN_DATE.search(new.text):
        return False  # "I live in Madrid until Friday" ends nothing for good
    if is_denial:
        return True
    view = plain(new.text)
    language = language_of(view, languages)
    said_together = {each.message_id for each in new.origins} & {each.message_id for each in old.origins} - {None}
    if language["claims.addition"].search(view) and (new.source == "inferred" or claim.key in _SOMETIMES_SEVERAL):
        return False
    if language["claims.change"].search(view):
        return True
    if said_together and claim.key in _SOMETIMES_SEVERAL:
        return False
    return new.source != "inferred" or claim.key not in _SOMETIMES_SEVERAL or _frame(claim) == _frame(known)


def _frame(claim: Claim) -> list[str]:
    """Its words without the value: "I work at" is not "I work for"."""
    return [term for term in claim.core if term not in claim.value + claim.detail]


def _relate_facts(new: Fact, claim: Claim, fact: Fact, languages: Languages | None) -> Relation:
    old = parse(fact.text, languages)
    if fact.text != new.text and any(
        _misread(*pair) for pair in ((claim, new.subject), (old, fact.subject)) if None in (new.key, fact.key)
    ):
        return "unrelated"
    relation = "repeats" if fact.text == new.text else relate(claim, old)
    if new.key is not None and new.key == fact.key:
        return "contradicts" if relation == "unrelated" else relation
    if relation != "contradicts" and new.key not in (None, claim.key) and fact.key not in (None, old.key):
        # Two records of a CRM may read alike, and each is later looked for under its own key.
        return "unrelated"
    return relation


def _prefilter(new: Fact, claim: Claim, languages: Languages | None) -> Callable[[Fact], bool]:
    """Parsing a thousand facts would take a tenth of a second, and nearly all are plainly about other things."""
    language = language_of(plain(new.text), languages)
    own = plain(new.text)
    ordinary = language.stop_terms | language.generic_terms
    words = [probe(term) for term in claim.head if term not in ordinary and probe(term) in own]
    if not language.space:
        # Pairs of characters straddle words, so a negation breaks all but the last.
        words = words[-1:]
    others = [[probe(term) for term in each if probe(term) in own] for each in (claim.thing, claim.dropped)]
    signs = [words, *filter(None, others)]
    cues = [rule.cue for each in languages or builtin() for rule in each.keys if rule.key == claim.key]

    def near(fact: Fact) -> bool:
        if fact.key is not None and fact.key in (new.key, claim.key):
            return True
        view = plain(fact.text)
        if any(all(map(view.__contains__, sign)) for sign in signs):
            return True
        # The fact may hold another key than its wording gives, or none.
        return any(cue.search(view) for cue in cues)

    return near
