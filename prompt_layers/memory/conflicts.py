"""What happens when a new fact meets the old ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prompt_layers.records import RANK, Fact
from prompt_layers.words import terms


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


def derive_key(text: str) -> str | None:
    return "home_city" if re.match("i (?:live in|moved to) ", text, re.I) else None


def contradicts(a: str, b: str) -> bool:
    return derive_key(a) is not None and derive_key(a) == derive_key(b) and terms(a) != terms(b)


def resolve(new: Fact, existing: Sequence[Fact], *, replace: bool) -> Add | Confirm | Supersede | Refuse:
    for fact in existing:
        if terms(fact.text) == terms(new.text):
            return Confirm(fact)
        if new.key and new.key == fact.key:
            if RANK[fact.source] > RANK[new.source]:
                return Refuse(fact, "rank")
            return Supersede((fact,)) if replace else Refuse(fact, "conflict")
    return Add()
