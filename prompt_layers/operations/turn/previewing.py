"""A user's memory as a previewed "remember" or "forget" would leave it. Nothing is written."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.facts.effects import Effect
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt import recent_conversations
from prompt_layers.prompt.layer import Material
from prompt_layers.records import Conversation
from prompt_layers.store.turn_state import read_material


async def after_effects(
    given: TurnInput, match: ConversationMatch, effects: Sequence[Effect]
) -> tuple[TurnInput, ConversationMatch]:
    """What a real turn would read again once its commands were carried out."""
    context = given.context
    effect = functools.reduce(Effect.followed_by, effects)
    stored = await read_material(given.user, given.caller.scope, match.conversation.ref, context.clock())

    candidates = [effect.conversation_after(each) for each in stored.conversations]
    summarised = [each for each in candidates if each and _has_summary(each)]
    summarised.sort(key=_place_among_candidates)
    dropped = [each.conversation for each in effect.sweeps.values() if each.whole]
    dropped = [each for each in dropped if each.scope in given.caller.scopes]
    usage = replace(
        stored.usage,
        conversations=stored.usage.conversations - len(dropped),
        turns=stored.usage.turns - sum(each.turns for each in dropped),
    )
    recent = recent_conversations.chosen(summarised, context.config.recent_items)
    material = Material(effect.facts_after(stored.facts), effect.insights_after(stored.insights), recent, usage)

    account = match.state.account
    if account.created_at is None:
        account = replace(account, created_at=given.started)
    state = replace(match.state, account=account, layers=material, layers_name=None)
    return replace(given, effect=effect), replace(match, state=state)


def _has_summary(conversation: Conversation) -> bool:
    summary = conversation.summary
    return bool(summary and (summary.title or summary.snippets))


def _place_among_candidates(conversation: Conversation) -> tuple[bool, float]:
    assert conversation.summary
    return not conversation.scope, -recent_conversations.recency(conversation, conversation.summary)
