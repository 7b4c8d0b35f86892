"""The facts that a vague "forget" may mean, as "my salary" means "I earn 78k". They are only ever offered."""

import asyncio
from collections.abc import Sequence

from prompt_layers.language import loading
from prompt_layers.language.subjects import group_of
from prompt_layers.records import Fact

_COMPARED = 24
_MOST = 3
_SURE_SUBJECT = 0.7
_RELATED = 0.3
_CLOSE = 0.55
"""For a fact whose subject is not surely the one that was named."""


async def facts_meant(target: str, facts: Sequence[Fact]) -> list[Fact]:
    """The likeliest first. None are found while this machine lacks the encoder."""
    analyzer = await loading.analyzer_at_hand() if facts else None
    if analyzer is None:
        return []

    def find() -> list[Fact]:
        named = analyzer.read(target)
        near = [fact for fact in facts if fact.subject is None or group_of(fact.subject) == group_of(named.subject)]
        near.sort(key=lambda fact: (fact.subject == named.subject, fact.confirmed_at), reverse=True)
        scored = []
        for fact in near[:_COMPARED]:
            read = analyzer.read(fact.text)
            subject = fact.subject or read.subject
            closeness = float(named.vector @ read.vector)
            is_sure = named.subjects.get(subject, 0) > _SURE_SUBJECT
            if group_of(subject) == group_of(named.subject) and closeness > (_RELATED if is_sure else _CLOSE):
                scored.append((closeness, fact))
        scored.sort(key=lambda each: -each[0])
        return [fact for _, fact in scored[:_MOST]]

    return await asyncio.to_thread(find)
