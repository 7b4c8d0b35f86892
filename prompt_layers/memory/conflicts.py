"""What happens when a new fact meets the old ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from prompt_layers.memory.claims import Claim, parse
from prompt_layers.memory.language import Languages, builtin, language_of, plain
from prompt_layers.memory.traces import probe
from prompt_layers.records import RANK, Fact

Relation = Literal["unrelated", "repeats", "refines", "contradicts"]


@dataclass(frozen=True, slots=True)
class Add:
    pass


@dataclass(frozen=True, slots=True)
class Confirm:
    fact: Fact


@dataclass(frozen=True, slots=True)
class Supersede:
    facts: tuple[Fact, ...]


@dataclass(frozen=True, slots=True)
class Refuse:
    by: Fact
    reason: Literal["rank", "older", "conflict"]


def derive_key(text: str, languages: Languages | None = None) -> str | None:
    """A denial takes no key: "I don't live in Paris" must not displace "I live in Lyon"."""
    claim = parse(text, languages)
    return None if claim.negated else claim.key


def contradicts(a: str, b: str, languages: Languages | None = None) -> bool:
    return relate(parse(a, languages), parse(b, languages)) == "contradicts"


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
    rivals = [fact for fact, relation in related if relation == "contradicts"]
    same = [fact for fact, relation in related if relation in ("repeats", "refines")]
    if refusal := _refusal(new, rivals, replace=replace):
        return refusal
    if not rivals and not same:
        return Add()
    outranking = [fact for fact in same if _refusal(new, [fact], replace=True)]
    repeated = [fact for fact, relation in related if relation == "repeats"]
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
    if higher := [fact for fact in rivals if RANK[fact.source] > RANK[new.source]]:
        return Refuse(max(higher, key=lambda fact: RANK[fact.source]), "rank")
    peers = [fact for fact in rivals if fact.source == new.source]
    if newer := [fact for fact in peers if fact.confirmed_at > new.confirmed_at]:
        return Refuse(newer[0], "older")
    return Refuse(peers[0], "conflict") if peers and not replace else None


def _relate_facts(new: Fact, claim: Claim, fact: Fact, languages: Languages | None) -> Relation:
    old = parse(fact.text, languages)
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
        # A key that the caller chose hides the one that the wording would give.
        return fact.key is not None and any(cue.search(view) for cue in cues)

    return near
