"""Layers 2-4, fitted to their budget and made once for a conversation."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from prompt_layers.chat import Client, LayerName, LeftOut
from prompt_layers.prompt import (
    recent_conversations,
    related_history,
    session_metadata,
    team_memory,
    user_insights,
    user_memory,
)
from prompt_layers.prompt.layer import Content, LayerInput
from prompt_layers.prompt.tokens import Tokens, size

LAYERS = (user_memory.LAYER, team_memory.LAYER, user_insights.LAYER, recent_conversations.LAYER, related_history.LAYER)
"""In the order in which they take their room. In the prompt the teams' stands first.

At the window's limit the last goes first.
"""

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
    teams_stamp: str = ""
    """Names the user's teams and their versions."""
    shared_refs: tuple[str, ...] = ()
    """The facts in `team_memory`."""
    entry_ids: tuple[tuple[LayerName, tuple[str, ...]], ...] = ()
    """The user's own facts, the insights and the recent conversations that each layer holds."""
    quoted_turns: tuple[tuple[str, int, str], ...] = ()
    """The conversation, position and first message of each turn in `related_history`."""

    def stored(self) -> "Frozen":
        """Without the teams' text: a copy for each member would outlive a deletion, and the membership."""
        layers = tuple(each for each in self.layers if each[0] != team_memory.NAME)
        return replace(self, layers=layers, left_out=self.left_out[:_LEFT_OUT_KEPT])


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
    entries = {layer.name: content.entries for layer, content in zip(LAYERS, contents, strict=True)}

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
                entries[layer.name] = content.entries[:count]
                if layer is not team_memory.LAYER:
                    left_out += [LeftOut(entry, content.why_last(entry)) for entry in content.entries[count:] if entry]
            room -= tokens.count(texts[at]) + 1 if texts[at] else 0

    shared_refs = entries.pop(team_memory.NAME)
    excerpts = context.relevance.excerpts[: len(entries.pop(related_history.LAYER.name))]
    left_out += team_memory.left_out(len(context.shared) - len(shared_refs))
    ends = [
        fact.expires_at
        for fact in context.material.facts
        if fact.expires_at and fact.scope in context.scopes and fact.status(context.now) == "active"
    ]
    ends += [each.fact.expires_at for each in context.shared if each.fact.expires_at]
    layers = [(layer.name, text) for layer, text in zip(LAYERS, texts, strict=True) if text]
    layers.sort(key=lambda each: each[0] != team_memory.NAME)
    return Frozen(
        figures if has_metadata else None,
        tuple(layers),
        tuple(left_out),
        min(ends, default=None),
        shared_refs=tuple(filter(None, shared_refs)),
        entry_ids=tuple((name, tuple(filter(None, ids))) for name, ids in entries.items() if ids),
        quoted_turns=tuple((each.conversation_id, each.turn, each.message_id) for each in excerpts),
    )


def text_of(name: str, content: Content, count: int) -> str:
    return tagged(name, content.render(count)) if count else ""


def most_that_fit(name: str, content: Content, budget: int, tokens: Tokens) -> int:
    """Found by rendering, since an operator's template may make an entry of any length."""
    counts = range(1, min(len(content.entries), max(budget, 0) // 2) + 1)
    return bisect_left(counts, True, key=lambda count: not tokens.fits(text_of(name, content, count), budget))
