"""A user's memory as a previewed "remember" or "forget" would leave it. Nothing is written."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.context import MemoryContext
from prompt_layers.facts.effects import Effect
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt import recent_conversations
from prompt_layers.prompt.layer import Material
from prompt_layers.records import Conversation, Fact, Insight, Owner, Turn
from prompt_layers.store.turn_state import read_material
from prompt_layers.store.user import UserStore, Window


async def after_effects(
    given: TurnInput, match: ConversationMatch, effects: Sequence[Effect]
) -> tuple[TurnInput, ConversationMatch]:
    """What a real turn would read again once its commands were carried out."""
    context = given.context
    user = _ChangedStore(context, given.caller.owner, effects)
    stored = await read_material(given.user, given.caller.scope, match.conversation.ref, context.clock())

    candidates = [user.swept(each) for each in stored.conversations]
    summarised = [each for each in candidates if each and _has_summary(each)]
    summarised.sort(key=_place_among_candidates)
    dropped = [each.conversation for each in user.sweeps.values() if each.whole]
    dropped = [each for each in dropped if each.scope in given.caller.scopes]
    usage = replace(
        stored.usage,
        conversations=stored.usage.conversations - len(dropped),
        turns=stored.usage.turns - sum(each.turns for each in dropped),
    )
    recent = recent_conversations.chosen(summarised, context.config.recent_items)
    material = Material(await user.facts(), await user.insights(), recent, usage)

    account = match.state.account
    if account.created_at is None:
        account = replace(account, created_at=given.started)
    state = replace(match.state, account=account, layers=material, layers_name=None)
    return replace(given, user=user), replace(match, state=state)


def _has_summary(conversation: Conversation) -> bool:
    summary = conversation.summary
    return bool(summary and (summary.title or summary.snippets))


def _place_among_candidates(conversation: Conversation) -> tuple[bool, float]:
    assert conversation.summary
    return not conversation.scope, -recent_conversations.recency(conversation, conversation.summary)


class _ChangedStore(UserStore):
    """Applies the effects to the reads from which a prompt is built."""

    def __init__(self, context: MemoryContext, owner: Owner, effects: Sequence[Effect]) -> None:
        super().__init__(context.store, context.config, context.clock, owner)
        self._effects = effects
        self.sweeps = {sweep.conversation.ref: sweep for effect in effects for sweep in effect.sweeps}

    def swept(self, conversation: Conversation) -> Conversation | None:
        """None if it goes whole."""
        sweep = self.sweeps.get(conversation.ref)
        if sweep is None:
            return conversation
        return None if sweep.whole else replace(conversation, title=sweep.title, summary=sweep.summary)

    async def facts(self) -> list[Fact]:
        facts = {fact.id: fact for fact in await super().facts()}
        facts |= {fact.id: fact for effect in self._effects for fact in effect.changed_facts}
        removed = {fact_id for effect in self._effects for fact_id in effect.removed_facts}
        kept = [fact for fact in facts.values() if fact.id not in removed]
        return sorted(kept, key=lambda fact: (fact.created_at, fact.id))

    async def insights(self) -> list[Insight]:
        insights = {each.id: each for each in await super().insights()}
        insights |= {each.id: each for effect in self._effects for each in effect.changed_insights}
        removed = {insight_id for effect in self._effects for insight_id in effect.removed_insights}
        return [each for each in insights.values() if each.id not in removed]

    async def conversations(self, refs: Sequence[str]) -> list[Conversation]:
        found = map(self.swept, await super().conversations(refs))
        return [each for each in found if each]

    async def windows(
        self, windows: Sequence[Window], *, vectors: bool = False
    ) -> list[tuple[list[Turn], list[bytes]]]:
        stored = await super().windows(windows, vectors=vectors)
        found = []
        for window, (turns, entries) in zip(windows, stored, strict=True):
            sweep = self.sweeps.get(window.ref)
            if sweep is None:
                found.append((turns, entries))
            elif sweep.whole:
                found.append(([], []))
            else:
                left = [sweep.turns.get(position, turn) for position, turn in enumerate(turns, window.start)]
                found.append((left, entries if left == turns else []))
        return found
