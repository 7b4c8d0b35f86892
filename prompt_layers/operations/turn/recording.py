"""Turning a finished request into the turns that are stored."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from prompt_layers import limits
from prompt_layers.chat import Outcome
from prompt_layers.facts import cuts
from prompt_layers.facts.past_commands import apply_past_forgets
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import HALF, Exchange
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
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, chars_in, continues
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.records import Message, Tombstone, Turn


@dataclass(frozen=True, slots=True)
class Recording:
    turns: Sequence[Turn]
    marks: str
    lifted: Sequence[Tombstone]
    """The tombstones of what the user has now said anew."""
    echoes: Tombstones
    """The deleted things that this turn's model may have seen."""
    adds_round: bool
    """The turn is stored and stays open, so only the reply in `turns` is added to it."""
    buries: bool
    """A request to forget was taken out of the turn, and must not be stored when the client resends it."""


async def make_recording(turn: OpenTurn, match: ConversationMatch, outcome: Outcome, now: float) -> Recording:
    given = turn.given
    conversation = match.conversation
    *earlier, current = match.exchanges
    answer = (outcome.text,) if outcome.text.strip() else ()
    replies = (*current.replies, *answer)
    last_mark = given.fingerprinter.mark_of(match.marks[-1][:HALF], replies if outcome.finished else ())
    marks = [*match.marks[:-1], last_mark]
    adds_round = match.begun and match.state.marks.endswith(last_mark) and not outcome.finished

    stored = None
    if match.completes and not adds_round:
        found = await given.user.turns(conversation.ref, match.position, match.position + 1)
        stored = found[0] if found else None
    # Where the client's copy lacks the earlier replies, or holds what was deleted, the stored turn stands.
    keeps_stored = stored is not None and (_was_cut(stored) or not match.exchanges[0].replies)
    if adds_round or (keeps_stored and not earlier):
        replies = answer

    just_said = not continues(given.request)
    is_live = just_said or match.begun
    resent = earlier if is_live else match.exchanges
    buried = await _buried(given, match, resent)
    # A copy of another conversation would teach its facts again, as if they were newer than their corrections.
    copied = await given.user.held(conversation.scope, [mark[HALF:] for mark in marks[:-1]]) if earlier else []
    # A message that only asked to forget a fact is not stored, and neither is a request that matched nothing.
    only_forgot = bool(turn.commands) and any(notice.kind == "forgotten" for notice in turn.notices)
    unmatched = [notice.text for notice in turn.notices if notice.kind == "unmatched" and notice.text]
    seen = guarding.Seen(turn.match.state.account.tombstones, says_anew=just_said and not turn.forgets)

    def build() -> Recording:
        turns = _masked_turns(turn, match, [*earlier, Exchange(current.said, replies)], now)
        for at, is_copy in enumerate(copied):
            if is_copy:
                turns[at] = replace(turns[at], teaches=False)
        if earlier and stored and stored.obeyed:
            turns[0] = replace(turns[0], obeyed=True)
        if is_live:
            turns[-1] = replace(turns[-1], obeyed=True)
        if resent:
            turns = apply_past_forgets(turns)
        for at, is_buried in enumerate(buried):
            if is_buried:
                turns[at] = cuts.remove_turn(turns[at])
        guarded = guarding.guard_turns(given.fingerprinter, given.request, match, turns, seen, outcome)
        turns = list(guarded.turns)
        turns[-1] = cuts.remove_turn(turns[-1]) if only_forgot else _without_quotes(turns[-1], unmatched)
        if stored and keeps_stored:
            further = () if earlier else tuple(each for each in turns[0].messages if each.role == "assistant")
            turns[0] = _with_replies(stored, further)
        buries = only_forgot or bool(unmatched)
        return Recording(turns, "".join(marks), guarded.lifted, guarded.echoes, adds_round, buries)

    if match.state.account.tombstones or chars_in(match.exchanges) + len(outcome.text) > THREAD_CHARS:
        return await asyncio.to_thread(build)
    return build()


def _masked_turns(turn: OpenTurn, match: ConversationMatch, exchanges: Sequence[Exchange], now: float) -> list[Turn]:
    """One for each of `exchanges`, which are the match's with the new reply."""
    given = turn.given
    ref = match.conversation.ref
    switches = match.state.account.switches
    teaches = given.request.teaches and switches.saved_memory
    # History has no times. It is at least as old as this turn, and must not pass for newer than it is.
    history_time = match.conversation.updated_at if match.conversation.revision else given.started - 1
    previous_reply = match.before
    previous_words = last_said(given.request.items, TOLD_TURNS, skipped=len(exchanges))
    turns = []
    for at, exchange in enumerate(exchanges):
        position = match.position + at
        words = for_storage(exchange.said or "")
        if at == len(exchanges) - 1:
            said = Message(turn.message_id, "user", words, given.started)
            replied_at = now
        else:
            said = Message(message_id(ref, position, 0, match.marks[at]), "user", words, history_time)
            replied_at = history_time
        # An open turn's own mark is the same in every round, so it would not tell their replies apart.
        mark = given.fingerprinter.mark_of(match.marks[at][:HALF], exchange.replies)
        replies = [
            Message(message_id(ref, position, part, mark), "assistant", text, replied_at)
            for part, text in enumerate(_reply_texts(exchange.replies), 1)
        ]
        if replies and (appended := given.request.appended) and appended.reply_id:
            replies[-1] = replace(replies[-1], id=appended.reply_id)
        messages = (said, *replies) if words else tuple(replies)
        plain = Turn(messages, teaches, obeyed=False, infers=switches.infer, timezone=given.request.client.timezone)
        turns.append(masked(plain, context_of(previous_reply, previous_words)))
        previous_reply = replies[-1].text if replies else ""
        previous_words = [*previous_words, words][-TOLD_TURNS:]
    return turns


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


async def _buried(given: TurnInput, match: ConversationMatch, resent: Sequence[Exchange]) -> list[bool]:
    """For each exchange that the client resends, whether it was deleted."""
    if not resent or not match.state.account.generation:
        return []
    pairs = zip(match.marks, resent, strict=False)
    hashes = [given.fingerprinter.burial_hashes(mark, each.said or "") for mark, each in pairs]
    found = await given.user.buried(list(chain.from_iterable(hashes)), match.conversation.scope)
    return [not found.keys().isdisjoint(each) for each in hashes]


def _without_quotes(turn: Turn, quotes: Sequence[str]) -> Turn:
    def spans(message: Message) -> Iterator[range]:
        for quote in quotes:
            if message.role == "user" and (start := message.text.find(quote)) >= 0:
                yield range(start, start + len(quote))

    return cuts.cut_turn(turn, spans) if quotes else turn


def _reply_texts(replies: Sequence[str]) -> list[str]:
    """The replies of a turn's rounds, joined into as few messages as hold them all.

    One that repeats the layers, as the echo model's does, would be a second copy of the user's memory.
    """
    texts: list[str] = []
    for reply in replies:
        text = for_storage(reply)
        if not text or any(tag in reply for tag in ("</session_metadata>", "</team_memory>", "</user_memory>")):
            continue
        if texts and len(texts[-1]) + len(text) + 2 <= limits.MESSAGE_CHARS:
            texts[-1] += f"\n\n{text}"
        else:
            texts.append(text)
    return texts
