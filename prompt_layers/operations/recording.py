"""Turning a finished request into the turns that are stored."""

import asyncio
from collections.abc import Sequence
from operator import attrgetter

from prompt_layers.chat import ChatRequest, Outcome
from prompt_layers.history import HALF, Exchange, Marker, last_said
from prompt_layers.immutable import immutable
from prompt_layers.memory import masking
from prompt_layers.memory.sweep import heed_forgetting
from prompt_layers.memory.tombstones import Graveyard
from prompt_layers.operations.conversations import THREAD_CHARS, TOLD_TURNS, context_of, for_storage, masked, message_id
from prompt_layers.operations.placing import Placement, chars_in
from prompt_layers.records import Message, Tombstone, Turn
from prompt_layers.store.user import UserStore

_text = attrgetter("text")


@immutable
class Moment:
    """What is known of the current turn from its start."""

    started: float
    message_id: str
    anew: bool
    """The user has only just said it, unlike history and the turn that a tool round continues."""
    forgets: bool
    tombstones: Sequence[Tombstone]
    """Those that stood then. Words said anew lift these, but not one that was set while the reply was on its way."""
    cleared: Sequence[str]
    """What `clear_ahead` gave."""


@immutable
class Recording:
    turns: Sequence[Turn]
    marks: str
    lifted: Sequence[Tombstone]
    graveyard: Graveyard


def clear_ahead(request: ChatRequest, placement: Placement, said: str) -> Sequence[str]:
    """The texts that the reply will be masked together with, if a quick look shows them to be harmless."""
    if len(placement.exchanges) != 1 or len(said) > THREAD_CHARS:
        return ()
    texts = (*context_of(placement.before, last_said(request.items, TOLD_TURNS, skipped=1)), said)
    return texts if masking.are_harmless(texts) else ()


async def prepare(
    user: UserStore,
    marker: Marker,
    request: ChatRequest,
    placement: Placement,
    moment: Moment,
    outcome: Outcome,
    now: float,
) -> Recording:
    account, conversation = placement.opening.account, placement.conversation
    *earlier, current = placement.exchanges
    if current.said is None:
        current = await _stored_exchange(user, placement)
    replies = (*current.replies, outcome.text) if outcome.text.strip() else current.replies
    marks = [*placement.marks[:-1], marker.mark_of(placement.marks[-1][:HALF], replies if outcome.finished else ())]
    resent = earlier if moment.anew else [*earlier, current]
    graves = [marker.graves(mark, each.said or "") for mark, each in zip(placement.marks, resent, strict=False)]
    if placement.begun:
        # Its words are in the store, so they were said anew; only a deletion of this very turn counts.
        graves[-1] = marker.graves(placement.marks[-1], "")
    buried = {}
    if graves and account.generation:
        buried = await user.buried([name for names in graves for name in names], chat=True)
    # A copy of another conversation would teach its facts again, as if they were newer than their corrections.
    copied = await user.held(conversation.scope, [mark[HALF:] for mark in marks[:-1]]) if earlier else []
    teaches, zone = request.teaches and account.switches.saved_memory, request.client.timezone

    def build() -> Recording:
        graveyard = Graveyard(marker, account.tombstones, conversation.scope)
        # History has no times. It is at least as old as this turn, and must not pass for newer than it is.
        long_ago = conversation.updated_at if conversation.revision else moment.started - 1
        turns, before = [], placement.before
        told = last_said(request.items, TOLD_TURNS, skipped=len(placement.exchanges))
        for at, exchange in enumerate((*earlier, Exchange(current.said, replies))):
            position, latest = placement.position + at, at == len(earlier)
            said_id = moment.message_id if latest else message_id(conversation.ref, position, 0, marks[at])
            reply_id = message_id(conversation.ref, position, 1, marks[at])
            messages = (
                Message(said_id, "user", for_storage(exchange.said or ""), moment.started if latest else long_ago),
                Message(reply_id, "assistant", _reply(exchange.replies), now if latest else long_ago),
            )
            kept, obeyed = tuple(filter(_text, messages)), latest and (moment.anew or placement.begun)
            turn = Turn(kept, teaches and (latest or not copied[at]), obeyed, account.switches.infer, zone)
            turns.append(masked(turn, context_of(before, told), moment.cleared))
            before, told = messages[1].text, [*told, messages[0].text][-TOLD_TURNS:]
        if resent:
            turns = heed_forgetting(turns)
        for at, names in enumerate(graves):
            if any(name in buried for name in names):
                turns[at] = Turn(())
        if moment.forgets:
            turns[-1] = Turn(())
        if not graveyard.tombstones:
            return Recording(turns, "".join(marks), (), graveyard)

        named = graveyard.named_in(for_storage(current.said or "")) if moment.anew and turns[-1].messages else []
        lifted = [each for each in named if each in moment.tombstones]
        standing = Graveyard(marker, [each for each in graveyard.tombstones if each not in lifted], conversation.scope)
        return Recording(
            [*map(graveyard.clean, turns[:-1]), standing.clean(turns[-1])], "".join(marks), lifted, standing
        )

    size = chars_in(placement.exchanges) + len(outcome.text)
    return await asyncio.to_thread(build) if size > THREAD_CHARS else build()


def _reply(replies: Sequence[str]) -> str:
    """A reply that repeats the layers, as the echo model's does, would be a second copy of the user's memory."""
    own = [each.strip() for each in replies if "</session_metadata>" not in each and "</user_memory>" not in each]
    return for_storage("\n\n".join(own))


async def _stored_exchange(user: UserStore, placement: Placement) -> Exchange:
    turns = await user.turns(placement.conversation.ref, placement.position, placement.position + 1)
    messages = [message for turn in turns for message in turn.messages]
    said = "".join(each.text for each in messages if each.role == "user")
    return Exchange(said, tuple(each.text for each in messages if each.role == "assistant"))
