"""Contradictions that only the classifiers see, such as between two languages.

A worker would find them a moment after the save, and retire the older fact unasked. So the page looks first.
"""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.caller import Caller
from prompt_layers.errors import Contradiction
from prompt_layers.facts.conflicts import derive_key
from prompt_layers.language import loading
from prompt_layers.operations.facts.listing import visible_facts
from prompt_layers.operations.facts.pasting import RivalFinder
from prompt_layers.records import Fact
from proxy.routes.web.visit import Visit
from workers.jobs import reconcile


async def rival_finder(visit: Visit) -> RivalFinder:
    """It finds none while this machine lacks the encoder."""
    analyzer = await loading.analyzer_at_hand()

    if analyzer is None:
        return lambda fact, others: []

    @functools.cache
    def subject_of(text: str) -> str:
        return analyzer.read(text).subject

    def find(fact: Fact, others: Sequence[Fact]) -> list[Fact]:
        labelled = [each if each.subject else replace(each, subject=subject_of(each.text)) for each in others]
        return reconcile.contradicted(analyzer, fact, labelled, visit.context.clock())

    return find


async def ask_first(visit: Visit, caller: Caller, fact: Fact) -> list[Fact]:
    """Returns the rivals. Raises `Contradiction` unless the visitor has said to replace them."""
    others = await visible_facts(visit.context, caller)
    if caller.owner.is_team or not others:
        return []
    keyed = replace(fact, key=fact.key or derive_key(fact.text))
    rivals = await asyncio.to_thread(await rival_finder(visit), keyed, others)
    if records := [rival.text for rival in rivals if rival.source == "system"]:
        raise Contradiction("It contradicts a trusted record.", records, "rank")
    if rivals and "replace" not in visit.form:
        raise Contradiction("It contradicts another fact.", [rival.text for rival in rivals], "conflict")
    return rivals
