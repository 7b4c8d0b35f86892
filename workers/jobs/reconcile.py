"""What the classifiers do for a new or reworded fact: label it, retire what it ends, and merge its paraphrases."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.facts import precedence
from prompt_layers.facts.ledger import Ledger
from prompt_layers.language import loading
from prompt_layers.language.keywords import content_terms, names, traces
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.subjects import group_of
from prompt_layers.operations.facts.revising import revise
from prompt_layers.records import Fact, Owner

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

_RIVALS = 16
_POSSIBLE = 0.15
"""A fact whose subject is in doubt is compared with the facts of each subject that has this chance."""
_SMALL_WORD = re.compile("[a-z]{1,3}")
"""Such as "im" or "ich", which no list of stop words here has. Sharing one makes no two facts rivals."""


@dataclass(frozen=True, slots=True)
class _Verdict:
    fact: Fact
    subject: str
    contradicts: list[Fact]
    repeats: list[Fact]


async def reconcile(context: MemoryContext, owner: Owner, fact: Fact, facts: Sequence[Fact]) -> None:
    """`facts` are all of the user's. Raises `EmbedderUnavailable`."""
    verdict = await asyncio.to_thread(_judge, await loading.analyzer(), fact, facts, context.clock())
    keep_stated = context.config.on_conflict == "refuse"
    await revise(context, Caller(owner), lambda read: _apply(read.ledger, verdict, keep_stated), anew=False)


def contradicted(analyzer: "Analyzer", fact: Fact, facts: Sequence[Fact], now: float) -> list[Fact]:
    """Those of `facts` that `reconcile` would find at odds with it."""
    return _judge(analyzer, fact, facts, now).contradicts


def _judge(analyzer: "Analyzer", fact: Fact, facts: Sequence[Fact], now: float) -> _Verdict:
    from prompt_layers.language.relations import adds_detail, relate, undated

    own = analyzer.read(undated(fact.text))
    subject = fact.subject or ("answers" if fact.kind == "instruction" else own.subject)
    verdict = _Verdict(fact, subject, [], [])
    groups = {group_of(subject), *(group_of(each) for each, chance in own.subjects.items() if chance > _POSSIBLE)}
    for rival in _rivals(replace(fact, subject=subject), groups, facts, now):
        other = analyzer.read(undated(rival.text))
        is_newer = fact.confirmed_at >= rival.confirmed_at
        relation = relate(other, own) if is_newer else relate(own, other)
        kept, merged = precedence.keeps_wording(fact, rival)
        older, newer = (rival, fact) if is_newer else (fact, rival)
        is_end = (own if is_newer else other).kind == "end"
        if relation == "replaces" and _may_end(newer, older) and not (is_end and _names_another(newer, older, facts)):
            verdict.contradicts.append(rival)
        elif relation == "same" and fact.expires_at == rival.expires_at and not adds_detail(merged.text, kept.text):
            verdict.repeats.append(rival)
    return verdict


def _rivals(fact: Fact, groups: set[str], facts: Sequence[Fact], now: float) -> list[Fact]:
    """The likeliest to be about the same thing: active facts, and those that were retired after it was said."""
    named = names(fact.text)
    words = {term for term in content_terms(fact.text) if term in named or not _SMALL_WORD.fullmatch(term)}
    ranked = []
    for each in facts:
        holds = each.status(now) == "active" or (each.retired_at or 0) > fact.confirmed_at
        has_other_key = fact.key is not None and each.key not in (None, fact.key)
        if not holds or has_other_key or not precedence.comparable(fact, each):
            continue
        shared = len(words & content_terms(each.text))
        if shared or group_of(each.subject) in groups:
            ranked.append((shared + 2 * (each.subject == fact.subject), each.confirmed_at, each))
    ranked.sort(key=lambda each: each[:2], reverse=True)
    return [each for _, _, each in ranked[:_RIVALS]]


def _may_end(newer: Fact, older: Fact) -> bool:
    """Not if they were said in one breath, if the newer holds only for a while, or if it says "also"."""
    messages = {(each.conversation_id, each.message_id) for each in older.origins if each.message_id}
    if any((each.conversation_id, each.message_id) in messages for each in newer.origins[:1]):
        return False
    if newer.expires_at is not None and older.expires_at is None:
        return False
    view = plain(newer.text)
    return not language_of(view)["claims.addition"].search(view)


def _names_another(end: Fact, older: Fact, facts: Sequence[Fact]) -> bool:
    """It names what an earlier fact is about, and `older` does not: "done with keto" leaves "I am vegetarian"."""
    named = [trace for trace in traces(end.text) if len(trace) == 1]
    earlier = [each for each in facts if each.id != end.id and each.confirmed_at <= end.confirmed_at]
    meant = {each.id for each in earlier if any(trace <= content_terms(each.text) for trace in named)}
    return bool(meant) and older.id not in meant


def _apply(ledger: Ledger, verdict: _Verdict, keep_stated: bool) -> None:
    def current(judged: Fact) -> Fact | None:
        """The verdict was on these very words, which may have been edited or deleted since."""
        fact = ledger.facts.get(judged.id)
        return fact if fact and fact.text == judged.text else None

    def holds(fact: Fact) -> bool:
        return fact.status(ledger.now) == "active"

    if labelled := current(verdict.fact):
        ledger.put(replace(labelled, subject=verdict.subject))
    for judged in verdict.contradicts:
        fact = current(verdict.fact)
        rival = current(judged)
        if fact and rival and holds(rival):
            older, newer = sorted((rival, fact), key=lambda each: each.confirmed_at)
            # A fact that was superseded before its review still ended what came before it.
            if holds(fact) or (newer is fact and fact.superseded_by and older.source != "system"):
                precedence.settle_contradiction(ledger, older, newer, keep_stated=keep_stated)
    for judged in verdict.repeats:
        fact = current(verdict.fact)
        rival = current(judged)
        if not (fact and rival and holds(fact)):
            continue
        if holds(rival) and fact.scope == rival.scope:
            kept, merged = precedence.keeps_wording(fact, rival)
            ledger.merge(merged, kept)
        elif rival.retired_at and fact.source == "inferred":
            ledger.retire(fact)
