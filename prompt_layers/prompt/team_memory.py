"""The facts of the user's teams, each with its team."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Final

from prompt_layers.chat import LeftOut
from prompt_layers.language.keywords import content_terms
from prompt_layers.prompt import user_memory
from prompt_layers.prompt.layer import Content, Layer, LayerInput, SharedFact
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import RANK

NAME: Final = "team_memory"
LEAST_TOKENS_A_FACT = 12


def content(context: LayerInput) -> Content:
    best = ranked(context.shared, context.opening, context.relevance.fact_closeness)
    best = best[: context.budget // LEAST_TOKENS_A_FACT]
    return Content([each.ref for each in best], lambda count: render(context.templates, best[:count], context.zone))


def render(templates: Templates, shared: Sequence[SharedFact], zone: tzinfo) -> str:
    in_order = sorted(shared, key=lambda each: (each.team, each.fact.confirmed_at, each.ref))
    return templates.render("layers/team_memory", shared=in_order, zone=zone)


def left_out(count: int) -> list[LeftOut]:
    """One line for all, since teams may have thousands of facts."""
    return [LeftOut(NAME, f"over the memory budget: {count:,} of the teams' facts")] if count else []


def ranked(shared: Sequence[SharedFact], text: str, closeness: Mapping[str, float]) -> list[SharedFact]:
    """Standing instructions, then what bears on the text, then by rank and age."""
    wanted = content_terms(text[: user_memory.OPENING_CHARS]) if shared else frozenset()
    common = {each.ref: each.terms & wanted for each in shared if not wanted.isdisjoint(each.terms)}
    frequency = Counter(term for terms in common.values() for term in terms)

    def order(each: SharedFact) -> tuple[bool, float, int, float, str]:
        fact = each.fact
        by_words = math.fsum(math.log(1 + len(shared) / frequency[term]) for term in common.get(each.ref, ()))
        relevance = user_memory.relevance_of(closeness.get(each.ref, 0), by_words)
        return fact.kind != "instruction", -relevance, -RANK[fact.source], -fact.confirmed_at, each.ref

    return sorted(shared, key=order)


LAYER = Layer(NAME, content, reserve=0.3)
