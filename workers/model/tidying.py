"""Which of the worker model's proposals about a whole profile are taken up. Everything here blocks.

They have no quote. Their provenance is the facts that they name, to which they may add nothing.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from prompt_layers.facts import precedence, provenance
from prompt_layers.facts.drafting import NewFact
from prompt_layers.language import likeness
from prompt_layers.limits import FACT_CHARS
from prompt_layers.operations.facts.revisions import Addition, Merger, Revision, Succession
from prompt_layers.records import Fact, Origin
from workers.model.parsing import items

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

TEMPLATE = "workers/profile"
KEYS = ("merge", "reword", "retire")
_PROPOSALS = 50
_SAME = 0.6
_SAME_ACROSS_SUBJECTS = 0.8
_SAME_SUBJECT = 0.5


class _Merge(msgspec.Struct):
    ids: list[str]
    text: str = ""


class _Reword(msgspec.Struct):
    id: str
    text: str


class _Retire(msgspec.Struct):
    id: str
    by: str


def revisions(answer: Mapping[str, object], shown: Sequence[Fact], analyzer: "Analyzer") -> list[Revision]:
    by_id = {fact.id: fact for fact in shown}
    found: list[Revision | None] = []
    for ended in items(answer.get("retire"), _Retire, _PROPOSALS):
        if ended.id in by_id and ended.by in by_id:
            found.append(_succession(by_id[ended.id], by_id[ended.by], analyzer))
    merges = items(answer.get("merge"), _Merge, _PROPOSALS)
    merges += [_Merge([each.id], each.text) for each in items(answer.get("reword"), _Reword, _PROPOSALS)]
    # A fact takes part once, or a new wording could bring back what was just retired.
    taken = {each.older.id for each in found if isinstance(each, Succession)}
    for merge in merges:
        ids = set(merge.ids)
        if ids and ids <= by_id.keys() - taken:
            facts = [fact for fact in shown if fact.id in ids]
            found.append(_rewording(" ".join(merge.text.split()), facts, analyzer) or _merger(facts, analyzer))
            taken |= ids
    return [each for each in found if each]


def _succession(older: Fact, newer: Fact, analyzer: "Analyzer") -> Succession | None:
    if older.confirmed_at >= newer.confirmed_at:
        return None
    later = analyzer.read(newer.text)
    tells_of_a_change = later.kind in ("end", "change") and likeness.bears_on(older.text, [newer.text], analyzer)
    is_possible = tells_of_a_change or provenance.may_end(older.text, [newer.text], analyzer)
    return Succession(older, newer) if is_possible else None


def _rewording(text: str, facts: Sequence[Fact], analyzer: "Analyzer") -> Addition | None:
    """Only guesses get new words."""
    if not 0 < len(text) <= FACT_CHARS or text.endswith(("?", "？")) or not _end_together(facts):
        return None
    if any(fact.source != "inferred" for fact in facts) or [text] == [fact.text for fact in facts]:
        return None
    if not all(_is_covered(fact.text, text, analyzer) for fact in facts):
        return None
    # One conversation must bear out the whole text, or deleting another would leave its part behind.
    by_conversation: dict[str | None, list[str]] = {}
    for fact in facts:
        for origin in fact.origins or (Origin(),):
            by_conversation.setdefault(origin.conversation_id, []).append(fact.text)
    if not any(_adds_nothing(text, sources, analyzer) for sources in by_conversation.values()):
        return None
    own = analyzer.read(text)
    latest = max(facts, key=lambda fact: fact.confirmed_at)
    new = NewFact(
        text,
        "inferred",
        latest.scope,
        latest.origins[-1] if latest.origins else Origin(),
        latest.confirmed_at,
        latest.kind,
        expires_at=latest.expires_at,
        subject=own.subject,
        sensitive=own.is_sensitive or any(fact.sensitive for fact in facts),
        by_model=True,
    )
    return Addition(new, same=tuple(facts))


def _merger(facts: Sequence[Fact], analyzer: "Analyzer") -> Merger | None:
    if len(facts) < 2 or not _end_together(facts):
        return None
    kept = max(facts, key=precedence.worth)
    is_covered = all(fact is kept or _is_covered(fact.text, kept.text, analyzer) for fact in facts)
    return Merger(tuple(facts)) if is_covered else None


def _end_together(facts: Sequence[Fact]) -> bool:
    return len({fact.expires_at for fact in facts}) == 1


def _adds_nothing(text: str, sources: Sequence[str], analyzer: "Analyzer") -> bool:
    return (
        likeness.addresses_stand(text, sources)
        and likeness.figures_stand(text, sources)
        and likeness.names_stand(text, sources, " ".join(sources), analyzer)
        and likeness.is_borne_out(text, sources, analyzer)
    )


def _is_covered(fact: str, text: str, analyzer: "Analyzer") -> bool:
    """The text says what the fact does, and not its opposite."""
    known = analyzer.read(fact)
    own = analyzer.read(text)
    if provenance.denies(text, fact):
        return False
    if not likeness.addresses_stand(fact, [text]) or not likeness.names_stand(fact, [text], text, analyzer):
        return False
    is_same_subject = likeness.shared_subject(known, own) >= _SAME_SUBJECT
    is_near = likeness.similarity(known, own) >= (_SAME if is_same_subject else _SAME_ACROSS_SUBJECTS)
    return is_near or likeness.is_borne_out(fact, [text], None)
