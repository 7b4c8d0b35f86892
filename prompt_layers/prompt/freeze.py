"""Layers 2-4, fitted to their budget and made once for a conversation."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from prompt_layers.chat import Client, LayerName, LeftOut
from prompt_layers.prompt import recent_conversations, related_history, session_metadata, user_insights, user_memory
from prompt_layers.prompt.layer import Content, LayerInput
from prompt_layers.prompt.tokens import Tokens, size

LAYERS = (user_memory.LAYER, user_insights.LAYER, recent_conversations.LAYER, related_history.LAYER)
"""In the order in which they follow the session metadata. At the window's limit the last goes first."""

_LEFT_OUT_KEPT = 100
_MOST_RESERVED = 0.7
"""The layers' reserves shrink to this share together, so that the rest is left for facts."""


@dataclass(frozen=True, slots=True)
class Frozen:
    figures: session_metadata.Figures | None
    layers: tuple[tuple[LayerName, str], ...]
    left_out: tuple[LeftOut, ...]
    expires_at: float | None
    """When the first of its facts does."""
    cut_turns: int = 0
    """How many turns `earlier_in_this_conversation` accounts for."""

    def stored(self) -> "Frozen":
        return replace(self, left_out=self.left_out[:_LEFT_OUT_KEPT])


def tagged(name: str, text: str) -> str:
    return f"<{name}>\n{text}\n</{name}>" if text else ""


def freeze(context: LayerInput, client: Client, budget: int, tokens: Tokens) -> Frozen:
    figures = session_metadata.figures(context.account, context.material.usage, context.now, client.timezone)
    metadata = tagged("session_metadata", session_metadata.render(context.templates, figures, client))
    switches = context.account.switches
    has_metadata = (switches.saved_memory or switches.chat_history) and tokens.fits(metadata, budget)
    contents = [layer.content(context) for layer in LAYERS]
    texts = [
        text_of(layer.name, content, len(content.entries)) for layer, content in zip(LAYERS, contents, strict=True)
    ]
    left_out = [each for content in contents for each in content.left_out]

    if size(metadata) + sum(map(size, texts)) > budget:
        room = budget - (tokens.count(metadata) + 1 if has_metadata else 0)
        needs = [tokens.count(text) + 1 if text else 0 for text in texts]
        reserves = [min(need, int(layer.reserve * room)) for layer, need in zip(LAYERS, needs, strict=True)]
        if sum(reserves) > _MOST_RESERVED * room > 0:
            reserves = [int(each * _MOST_RESERVED * room / sum(reserves)) for each in reserves]
        for at, (layer, content) in enumerate(zip(LAYERS, contents, strict=True)):
            allowed = room - sum(reserves[at + 1 :])
            if needs[at] > allowed:
                count = most_that_fit(layer.name, content, allowed - 1, tokens)
                texts[at] = text_of(layer.name, content, count)
                left_out += [LeftOut(entry, content.why_last(entry)) for entry in content.entries[count:] if entry]
            room -= tokens.count(texts[at]) + 1 if texts[at] else 0

    ends = [
        fact.expires_at
        for fact in context.material.facts
        if fact.expires_at and fact.scope in context.scopes and fact.status(context.now) == "active"
    ]
    layers = tuple((layer.name, text) for layer, text in zip(LAYERS, texts, strict=True) if text)
    return Frozen(figures if has_metadata else None, layers, tuple(left_out), min(ends, default=None))


def text_of(name: str, content: Content, count: int) -> str:
    return tagged(name, content.render(count)) if count else ""


def most_that_fit(name: str, content: Content, budget: int, tokens: Tokens) -> int:
    """Found by rendering, since an operator's template may make an entry of any length."""
    counts = range(1, min(len(content.entries), max(budget, 0) // 2) + 1)
    return bisect_left(counts, True, key=lambda count: not tokens.fits(text_of(name, content, count), budget))
