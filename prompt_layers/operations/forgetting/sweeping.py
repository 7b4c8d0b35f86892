"""Writing what conversations lose, in batches that are short enough not to hold up other users.

Each batch is atomic, and takes what was derived from its messages with it. So a deletion that stops between two
batches leaves nothing behind that a second run would not find.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.context import MemoryContext
from prompt_layers.facts import sweep
from prompt_layers.facts.effects import Effect
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.sweep import Sweep
from prompt_layers.facts.targets import DeletionTarget
from prompt_layers.language import keywords
from prompt_layers.records import Conversation, Fact, Insight, Owner
from prompt_layers.store.change import MOST_TURNS, Change
from prompt_layers.store.keys import conversation_ref

_TURNS_A_CONVERSATION = 3
"""Changing a conversation at all costs Redis about as much as changing this many turns."""
_SOURCES_READ = 20


@dataclass(slots=True)
class Derived:
    """A user's facts and insights, as a deletion has left them so far."""

    ledger: Ledger
    insights: dict[str, Insight]
    gone_facts: list[Fact] = field(default_factory=list)
    gone_insights: list[Insight] = field(default_factory=list)
    changed_insights: set[str] = field(default_factory=set)

    def remove_insight(self, insight_id: str) -> None:
        self.gone_insights.append(self.insights.pop(insight_id))
        self.changed_insights.discard(insight_id)

    def effect(self, swept: Sequence[Sweep]) -> Effect:
        """With the pieces of each conversation joined again."""
        sweeps: dict[str, Sweep] = {}
        for piece in swept:
            earlier = sweeps.get(piece.conversation.ref, piece)
            sweeps[piece.conversation.ref] = replace(piece, turns={**earlier.turns, **piece.turns})
        changed = [self.insights[insight_id] for insight_id in self.changed_insights]
        removed = {insight.id for insight in self.gone_insights}
        return Effect(self.ledger.changed, self.ledger.removed, changed, removed, sweeps)

    def write(self, change: Change) -> None:
        change.put_facts(self.ledger.changed, self.ledger.removed)
        changed = [self.insights[insight_id] for insight_id in sorted(self.changed_insights)]
        change.put_insights(changed, [insight.id for insight in self.gone_insights])
        if changed or self.gone_insights:
            change.insights_outdated()


async def read_derived(context: MemoryContext, owner: Owner) -> Derived:
    user = context.store.user(owner)
    return Derived(Ledger(await user.facts(), context.clock()), {each.id: each for each in await user.insights()})


def weight(found: Sweep) -> int:
    return _TURNS_A_CONVERSATION + (found.conversation.turns if found.whole else len(found.turns))


def pieces(found: Sweep) -> Iterator[Sweep]:
    """A sweep in parts of at most `MOST_TURNS`. One that goes whole is dropped from its end."""
    if found.whole:
        for keep in range(found.conversation.turns - MOST_TURNS, 0, -MOST_TURNS):
            yield replace(found, keeps=keep)
        yield found
        return
    positions = sorted(found.turns)
    for start in range(0, max(len(positions), 1), MOST_TURNS):
        turns = {position: found.turns[position] for position in positions[start : start + MOST_TURNS]}
        ids = {message.id for turn in turns.values() for message in (*turn.messages, *turn.removed)}
        yield replace(found, turns=turns, messages=[message for message in found.messages if message.id in ids])


def plan(change: Change, found: Sweep, conversation: Conversation) -> Conversation:
    """Adds one sweep to the change. `conversation` is as earlier pieces have left it, and so is the result."""
    if found.whole and found.keeps:
        return change.drop_tail(conversation, found.keeps)
    if found.whole:
        change.drop(conversation)
        return conversation
    rewritten = change.rewrite(replace(conversation, title=found.title), found.turns, bury=True)
    # Even if it needs no change: a job may have summarised the deleted words since it was read.
    change.set_summary(conversation, found.summary)
    change.set_progress(conversation, replace(conversation.progress, summarised=conversation.archived))
    return rewritten


async def sweep_derived(
    context: MemoryContext, owner: Owner, derived: Derived, batch: Sequence[Sweep], target: DeletionTarget
) -> None:
    """Takes out of the facts and insights what these conversations lose."""
    for found in batch:
        if target.takes_whole(found.conversation):
            derived.gone_facts += sweep.sweep_facts(target, derived.ledger)
            derived.gone_facts += sweep.withdraw_conversation(derived.ledger, found.conversation)
        else:
            derived.gone_facts += sweep.sweep_origins(derived.ledger, found, target)
    for insight in list(derived.insights.values()):
        left: Insight | None = insight
        removed: set[str] = set()
        for found in batch:
            shortened = left and sweep.sweep_insight(left, found)
            if shortened != left:
                removed |= sweep.removed_terms(found)
            left = shortened
        if left == insight:
            continue
        if left is None or not await _is_borne_out(context, owner, left, removed):
            derived.remove_insight(insight.id)
        else:
            derived.insights[insight.id] = left
            derived.changed_insights.add(insight.id)


async def _is_borne_out(context: MemoryContext, owner: Owner, insight: Insight, removed: set[str]) -> bool:
    """Whatever words it shares with the removed messages, its other messages have too. It may quote one of them."""
    doubtful = set(keywords.content_terms(insight.text)) & removed
    user = context.store.user(owner)
    refs = list(dict.fromkeys(conversation_ref(insight.scope, each.conversation_id) for each in insight.sources))
    cited = {(each.conversation_id, each.message_id) for each in insight.sources}
    async for conversation, turns, _ in user.contents(await user.conversations(refs[:_SOURCES_READ])):
        for message in (message for turn in turns for message in turn.messages):
            if (conversation.id, message.id) in cited:
                doubtful -= keywords.content_terms(message.text)
    return not doubtful
