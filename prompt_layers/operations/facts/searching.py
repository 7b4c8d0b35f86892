"""Finding the facts that bear on a query, by meaning and by words."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence

from prompt_layers.language import masking
from prompt_layers.language.keywords import content_terms
from prompt_layers.records import Fact, Owner
from prompt_layers.search.query import Query
from prompt_layers.search.service import SearchService

_NEAR_ENOUGH = 0.3
"""The closeness in meaning that a fact needs if it has none of the query's words."""
_WORDS_WEIGHT = 0.5


async def rank_facts(search: SearchService, owner: Owner, facts: Sequence[Fact], query: str) -> list[Fact]:
    """Best first. By words alone while there is no embedder."""
    if not facts:
        return []
    text = await asyncio.to_thread(masking.mask, query)
    coverage = await asyncio.to_thread(_coverage, facts, text)
    meaning = await search.meaning(Query(text, ()))
    closeness = await search.fact_closeness(owner, facts, meaning) if meaning else {}
    found = [fact for fact in facts if coverage[fact.id] or closeness.get(fact.id, 0) >= _NEAR_ENOUGH]
    return sorted(found, key=lambda fact: closeness.get(fact.id, 0) + _WORDS_WEIGHT * coverage[fact.id], reverse=True)


def _coverage(facts: Sequence[Fact], query: str) -> dict[str, float]:
    """By id: the share of the query's words that a fact holds, in which those that few facts hold count for more."""
    wanted = content_terms(query)
    shared = {fact.id: wanted & content_terms(fact.text) for fact in facts}
    holders = Counter(term for terms in shared.values() for term in terms)
    weights = {term: math.log(1 + len(facts) / (1 + holders[term])) for term in wanted}
    whole = sum(weights.values()) or 1
    return {fact_id: sum(weights[term] for term in sorted(terms)) / whole for fact_id, terms in shared.items()}
