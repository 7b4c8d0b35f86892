"""Finding the stored conversation that a request continues, and the place in it."""

import asyncio
from collections.abc import Sequence

from prompt_layers import limits
from prompt_layers.chat import ChatRequest
from prompt_layers.fingerprints import HALF, MARK, Exchange, Fingerprinter
from prompt_layers.immutable import immutable
from prompt_layers.matching import divergence, history
from prompt_layers.matching.history import Alignment
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS
from prompt_layers.prompt.assemble import starts_turn
from prompt_layers.records import Conversation
from prompt_layers.store.foresight import Foresight
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.turn_state import TurnState, read_turn_state
from prompt_layers.store.user import UserStore

_USUAL_TURNS = 3
"""The last exchange nearly always matches, so older ones are hashed only when none of these does."""
_MOST_TURNS = limits.CONVERSATION_MESSAGES // 2
_MOST_PROBES = 400


@immutable
class ConversationMatch:
    state: TurnState
    conversation: Conversation
    """Of revision 0 if it is not stored yet."""
    position: int
    """How many of its turns stay."""
    exchanges: Sequence[Exchange]
    """What follows them: history that the store lacks, and last the current turn. Empty if there is no such turn."""
    marks: Sequence[str]
    before: str = ""
    """The reply that precedes `exchanges`."""
    begun: bool = False
    """The current turn is stored already, and this request continues it."""
    completes: bool = False
    """The first of `exchanges` is the last stored turn, which comes again with its reply or a further round."""


def continues(request: ChatRequest) -> bool:
    """The latest user message was answered before: this is a tool round, or a reply that goes on."""
    for item in reversed(request.items):
        if item.role == "assistant" or starts_turn(item):
            return item.role == "assistant"
    return True


async def place(
    user: UserStore,
    fingerprinter: Fingerprinter,
    scope: str,
    request: ChatRequest,
    new_id: str,
    now: float,
    variant: str,
    foresight: Foresight | None,
    first: ConversationMatch | None = None,
) -> ConversationMatch:
    """With `foresight`, the placement's opening may have to be `confirmed`.

    `first` is where the request was placed when it began, if this is a second look before it is written.
    """
    given = request.conversation_id
    ref, going_on = conversation_ref(scope, given) if given else None, continues(request)
    for most in (_USUAL_TURNS, _MOST_TURNS):
        exchanges, whole = history.exchanges(request.items, most)
        if chars_in(exchanges) > 10 * THREAD_CHARS:
            marks = await asyncio.to_thread(list, map(fingerprinter.mark, exchanges))
        else:
            marks = list(map(fingerprinter.mark, exchanges))
        foresees = foresight if most == _USUAL_TURNS and request.resumes_at is None else None
        probes, foreseen = [], None
        if foresees or not ref:
            probes = history.probes(fingerprinter, exchanges, marks, continues=going_on, whole=whole)[:_MOST_PROBES]
        if foresees and probes:
            foreseen = foresees.take(user, scope, ref, probes[0], now, variant)
        state = foreseen or await read_turn_state(user, scope, ref, () if ref else probes, now, variant)
        name = given or new_id
        conversation = state.conversation or _unstored(scope, name, now)
        if request.resumes_at is not None or not exchanges or exchanges[-1].said is None:
            if whole:
                break
            continue
        found = history.align(fingerprinter, state.marks, marks, continues=going_on, whole=whole)
        overtaken = first is not None and first.state.marks != state.marks
        match = divergence.Match(conversation, state.marks, marks, found, going_on, state.alone, overtaken)
        aligned = divergence.resolve(request, match)
        if whole or (found and aligned == found):
            break

    async def branch() -> ConversationMatch:
        own = state
        if state.conversation:
            own = await read_turn_state(user, scope, conversation_ref(scope, new_id), (), now, variant)
        return ConversationMatch(own, own.conversation or _unstored(scope, new_id, now), 0, exchanges, marks)

    if request.resumes_at is not None:
        placed = _resumed(state, conversation, request.resumes_at, exchanges, marks)
        if placed:
            return placed
        if not exchanges or exchanges[-1].said is None:
            exchanges, marks = [Exchange(None, ())], [fingerprinter.mark(Exchange(None, ()))]
        return await branch()
    if not exchanges or exchanges[-1].said is None:
        return ConversationMatch(state, conversation, conversation.turns, (), ())
    if found is None and state.account.erasure:
        # History that the store does not know may be from before the erasure, and so may a turn that goes on.
        if going_on:
            return ConversationMatch(state, conversation, conversation.turns, (), ())
        aligned = Alignment(aligned.position if aligned else 0, len(marks) - 1)
    if aligned is None:
        return await branch()
    before = exchanges[aligned.start - 1].replies[-1:] if aligned.start else ()
    completes = match.completes(aligned)
    begun = completes and aligned.start == len(marks) - 1
    rest = slice(aligned.start, None)
    return ConversationMatch(
        state, conversation, aligned.position, exchanges[rest], marks[rest], "".join(before), begun, completes
    )


def _unstored(scope: str, name: str, now: float) -> Conversation:
    return Conversation(conversation_ref(scope, name), name, scope, now, now)


def chars_in(exchanges: Sequence[Exchange]) -> int:
    """With an allowance for each, as a measure of the work that they make."""
    total = 0
    for said, replies in exchanges:
        total += len(said or "") + sum(map(len, replies)) + 50
    return total


def _resumed(
    state: TurnState, conversation: Conversation, resumes_at: int, exchanges: list[Exchange], marks: list[str]
) -> ConversationMatch | None:
    """For a history that the upstream holds. None if the request branches off before the conversation's end."""
    position = min(resumes_at, conversation.turns)
    if exchanges and exchanges[-1].said is not None:
        regenerates = position == conversation.turns - 1 and state.marks.startswith(marks[0][:HALF], position * MARK)
        if position < conversation.turns and not regenerates:
            return None
        return ConversationMatch(state, conversation, position, exchanges, marks)
    if not position or position != resumes_at:
        return ConversationMatch(state, conversation, position, (), ())
    if position < conversation.turns:
        return None
    # Only tool results came. The turn's words are in the store.
    mark = state.marks[(position - 1) * MARK : position * MARK]
    return ConversationMatch(
        state, conversation, position - 1, [Exchange(None, ())], [mark], begun=True, completes=True
    )
