"""A short account of the turns that were cut, in their own words."""

from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers.chat import LayerName
from prompt_layers.language.keywords import content_terms
from prompt_layers.prompt.freeze import most_that_fit, text_of
from prompt_layers.prompt.layer import Content
from prompt_layers.prompt.templating import Templates
from prompt_layers.prompt.tokens import Tokens
from prompt_layers.records import Role

NAME: LayerName = "earlier_in_this_conversation"
_MOST_LINES = 30


@dataclass(frozen=True, slots=True)
class Said:
    """One sentence."""

    role: Role
    text: str


def account(sentences: Sequence[Said], templates: Templates, tokens: Tokens, budget: int) -> str:
    """The layer's text, of as many of the most telling sentences as fit. `sentences` are in their order."""
    ranked = _most_telling(sentences)

    def render(count: int) -> str:
        return templates.render(f"layers/{NAME}", lines=[sentences[at] for at in sorted(ranked[:count])])

    content = Content([None] * len(ranked), render)
    return text_of(NAME, content, most_that_fit(NAME, content, budget, tokens))


def _most_telling(sentences: Sequence[Said]) -> list[int]:
    """The first sentence, which says what the talk is for; then each time the one that adds the most."""
    unsaid = {at: set(content_terms(each.text)) for at, each in enumerate(sentences)}
    weights = [_weight(each) for each in sentences]
    ranked: list[int] = []
    while len(ranked) < _MOST_LINES:
        unsaid = {at: terms for at, terms in unsaid.items() if terms}
        if not unsaid:
            break
        best = max(unsaid, key=lambda at: len(unsaid[at]) * weights[at]) if ranked else min(unsaid)
        ranked.append(best)
        said = unsaid.pop(best)
        for terms in unsaid.values():
            terms -= said
    return ranked


def _weight(said: Said) -> float:
    """Figures and names cannot be guessed again, and what the user stated matters more than what they asked."""
    weight = 1.0 if said.role == "user" else 0.4
    if any(map(str.isdigit, said.text)) or any(word.istitle() and word.isalpha() for word in said.text.split()[1:]):
        weight *= 1.5
    if said.text.endswith(("?", "？")):
        weight *= 0.7
    return float(weight / len(said.text) ** 0.5)
