"""Turning a finished request into the turns that are stored."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.chat import ChatRequest, Outcome
from prompt_layers.facts import cuts
from prompt_layers.facts.past_commands import apply_past_forgets
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import HALF, Exchange, Fingerprinter
from prompt_layers.immutable import immutable
from prompt_layers.language import masking
from prompt_layers.matching.history import last_said
from prompt_layers.operations.conversations.stored_form import (
    THREAD_CHARS,
    TOLD_TURNS,
    context_of,
    for_storage,
    masked,
    message_id,
)
from prompt_layers.operations.turn import guarding
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, chars_in
from prompt_layers.records import Message, Tombstone, Turn
from prompt_layers.store.user import UserStore


@immutable
class Moment:
    """What is known of the current turn from its start."""

    started: float
    message_id: str
    anew: bool
    """The user has only just said it, unlike history and the turn that a tool round continues."""
    forgets: bool
    """It asks for a deletion or agrees to one, so naming the thing is not saying it anew."""
    removed: bool
    """It only asked to forget a fact, which was done. It is not stored."""
    unmatched: Sequence[str]
    """Its requests to forget something that was not found. They must not be the first to store it."""
    tombstones: Sequence[Tombstone]
    """Those that stood then."""
    cleared: Sequence[str]
    """What `clear_ahead` gave."""


@immutable
class Recording:
    turns: Sequence[Turn]
    marks: str
    lifted: Sequence[Tombstone]
    guard: Tombstones
    """The deleted things that this turn's model may have seen."""
    adds_round: bool
    """The turn is stored and stays open, so only the reply in `turns` is added to it."""


def clear_ahead(request: ChatRequest, match: ConversationMatch, said: str) -> Sequence[str]:
    """The texts that the reply will be masked together with, if a quick look shows them to be harmless."""
    if len(match.exchanges) != 1 or len(said) > THREAD_CHARS:
        return ()
    texts = (*context_of(match.before, last_said(request.items, TOLD_TURNS, skipped=1)), said)
    return texts if masking.are_harmless(texts) else ()


async def prepare(
    user: UserStore,
    fingerprinter: Fingerprinter,
    request: ChatRequest,
    match: ConversationMatch,
    moment: Moment,
    outcome: Outcome,
    now: float,
) -> Recording:
    account, conversation = match.state.account, match.conversation
    *earlier, current = match.exchanges
    answer = (outcome.text,) if outcome.text.strip() else ()
    replies = (*current.replies, *answer)
    marks = [*match.marks[:-1], fingerprinter.mark_of(match.marks[-1][:HALF], replies if outcome.finished else ())]
    adds_round = match.begun and match.state.marks.endswith(marks[-1]) and not outcome.finished

    stored = None
    if match.completes and not adds_round:
        found = await user.turns(conversation.ref, match.position, match.position + 1, chat=True)
        stored = found[0] if found else None
    # Where the client's copy lacks the earlier replies, or holds what was deleted, the stored turn stands.
    keeps_stored = stored is not None and (_was_cut(stored) or not match.exchanges[0].replies)
    if adds_round or (keeps_stored and not earlier):
        replies = answer

    resent = match.exchanges if not (moment.anew or match.begun) else earlier
    buried = await _buried(user, fingerprinter, match, resent)
    # A copy of another conversation would teach its facts again, as if they were newer than their corrections.
    copied = await user.held(conversation.scope, [mark[HALF:] for mark in marks[:-1]]) if earlier else []
    teaches, zone = request.teaches and account.switches.saved_memory, request.client.timezone

    def build() -> Recording:
        # History has no times. It is at least as old as this turn, and must not pass for newer than it is.
        long_ago = conversation.updated_at if conversation.revision else moment.started - 1
        turns, before = [], match.before
        told = last_said(request.items, TOLD_TURNS, skipped=len(match.exchanges))
        for at, exchange in enumerate((*earlier, Exchange(current.said, replies))):
            position, latest = match.position + at, at == len(earlier)
            said_id = moment.message_id if latest else message_id(conversation.ref, position, 0, marks[at])
            said = Message(said_id, "user", for_storage(exchange.said or ""), moment.started if latest else long_ago)
            # An open turn's mark is the same in every round.
            mark = fingerprinter.mark_of(marks[at][:HALF], exchange.replies)
            answers = [
                Message(
                    message_id(conversation.ref, position, part, mark), "assistant", text, now if latest else long_ago
                )
                for part, text in enumerate(_reply_texts(exchange.replies), 1)
            ]
            messages = (said, *answers) if said.text else tuple(answers)
            obeyed = (moment.anew or match.begun) if latest else bool(at == 0 and stored and stored.obeyed)
            turn = Turn(messages, teaches and (latest or not copied[at]), obeyed, account.switches.infer, zone)
            turns.append(masked(turn, context_of(before, told), moment.cleared))
            before, told = answers[-1].text if answers else "", [*told, said.text][-TOLD_TURNS:]

        if resent:
            turns = apply_past_forgets(turns)
        turns[: len(buried)] = [cuts.remove_turn(t) if gone else t for t, gone in zip(turns, buried, strict=False)]
        guarded = guarding.guard_turns(fingerprinter, request, match, turns, _seen(moment), outcome)
        turns = [*guarded.turns[:-1], _without_commands(guarded.turns[-1], moment)]
        if stored and keeps_stored:
            further = () if earlier else tuple(each for each in turns[0].messages if each.role == "assistant")
            turns[0] = _with_replies(stored, further)
        return Recording(turns, "".join(marks), guarded.lifted, guarded.echoes, adds_round)

    size = chars_in(match.exchanges) + len(outcome.text)
    return await asyncio.to_thread(build) if size > THREAD_CHARS or account.tombstones else build()


def _seen(moment: Moment) -> guarding.Seen:
    return guarding.Seen(moment.tombstones, says_anew=moment.anew and not moment.forgets)


def _with_replies(stored: Turn, further: tuple[Message, ...]) -> Turn:
    """The replies of all rounds are joined, unless that would move the marks of what was removed."""
    turn = replace(stored, messages=stored.messages + further)
    if _was_cut(turn):
        return turn
    said = [each for each in turn.messages if each.role == "user"]
    replies = turn.messages[len(said) :]
    texts = _reply_texts([each.text for each in replies])
    joined = [replace(each, text=text) for each, text in zip(replies[-len(texts) :], texts, strict=False)]
    return replace(turn, messages=(*said, *joined))


def _was_cut(turn: Turn) -> bool:
    return bool(turn.removed) or not turn.messages or any(message.cuts for message in turn.messages)


async def _buried(
    user: UserStore, fingerprinter: Fingerprinter, match: ConversationMatch, resent: Sequence[Exchange]
) -> list[bool]:
    """For each exchange that the client resends, whether it was deleted."""
    if not resent or not match.state.account.generation:
        return []
    burial_hashes = [
        fingerprinter.burial_hashes(mark, each.said or "") for mark, each in zip(match.marks, resent, strict=False)
    ]
    found = await user.buried([name for names in burial_hashes for name in names], match.conversation.scope, chat=True)
    return [any(name in found for name in names) for names in burial_hashes]


def _without_commands(turn: Turn, moment: Moment) -> Turn:
    if moment.removed:
        return cuts.remove_turn(turn)

    def spans(message: Message) -> Iterator[range]:
        for quote in moment.unmatched if message.role == "user" else ():
            if (start := message.text.find(quote)) >= 0:
                yield range(start, start + len(quote))

    return cuts.cut_turn(turn, spans) if moment.unmatched else turn


def _reply_texts(replies: Sequence[str]) -> list[str]:
    """The replies of a turn's rounds, joined into as few messages as hold them all.

    One that repeats the layers, as the echo model's does, would be a second copy of the user's memory.
    """
    texts: list[str] = []
    for reply in replies:
        text = for_storage(reply)
        if not text or "</session_metadata>" in reply or "</user_memory>" in reply:
            continue
        if texts and len(texts[-1]) + len(text) + 2 <= limits.MESSAGE_CHARS:
            texts[-1] += f"\n\n{text}"
        else:
            texts.append(text)
    return texts
