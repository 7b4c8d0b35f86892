"""Finding the stored conversation that a request continues, and the place in it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers import limits
from prompt_layers.chat import ChatRequest
from prompt_layers.fingerprints import HALF, MARK, Exchange
from prompt_layers.matching import divergence, history
from prompt_layers.matching.history import Alignment
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt.assemble import starts_turn
from prompt_layers.records import Conversation
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.turn_state import TurnState, read_turn_state

_USUAL_TURNS = 3
"""The last exchange nearly always matches, so older ones are hashed only when none of these does."""
_MOST_TURNS = limits.CONVERSATION_MESSAGES // 2
_MOST_PROBES = 400


@dataclass(frozen=True, slots=True)
class ConversationMatch:
    state: TurnState
    conversation: Conversation
    """Of revision 0 if it is not stored yet."""
    position: int
    """How many of its turns stay."""
    exchanges: Sequence[Exchange]
    """What follows them: history that the store lacks, then the current turn. Empty if there is nothing to store."""
    marks: Sequence[str]
    before: str = ""
    """The reply that precedes `exchanges`."""
    begun: bool = False
    """The current turn is stored already, and this request continues it."""
    completes: bool = False
    """The first of `exchanges` is the last stored turn, which comes again with its reply or a further round."""

    @property
    def turn_count(self) -> int:
        """How many turns the conversation has once the current one is stored."""
        return self.position + len(self.exchanges)


@dataclass(frozen=True, slots=True)
class _Lookup:
    """The request's last exchanges, and what the store has for them."""

    state: TurnState
    conversation: Conversation
    exchanges: list[Exchange]
    marks: list[str]
    whole: bool
    """The request has no earlier exchanges."""

    @property
    def has_user_message(self) -> bool:
        return bool(self.exchanges) and self.exchanges[-1].said is not None


def continues(request: ChatRequest) -> bool:
    """The latest user message was answered before: this is a tool round, or a reply that goes on."""
    for item in reversed(request.items):
        if item.role == "assistant" or starts_turn(item):
            return item.role == "assistant"
    return True


async def match_conversation(given: TurnInput, first: ConversationMatch | None = None) -> ConversationMatch:
    """`first` is the turn's earlier match, if the store is read again after a change."""
    request = given.request
    lookup = await _look_up(given, _USUAL_TURNS)
    if request.appended:
        return _appended(given, lookup)
    if request.resumes_at is not None or not lookup.has_user_message:
        if not lookup.whole:
            lookup = await _look_up(given, _MOST_TURNS)
        if request.resumes_at is None:
            return _nothing_to_store(lookup, lookup.conversation.turns)
        return _resumed(lookup, request.resumes_at) or await _branch(given, lookup)

    match = _compare(given, lookup, first)
    aligned = divergence.resolve(request, match)
    if not lookup.whole and not (match.found and aligned == match.found):
        lookup = await _look_up(given, _MOST_TURNS)
        match = _compare(given, lookup, first)
        aligned = divergence.resolve(request, match)
    last = len(lookup.marks) - 1
    if match.found is None and lookup.state.account.erasure:
        # History that the store does not know may be from before the erasure, and so may a turn that goes on.
        if match.continues:
            return _nothing_to_store(lookup, lookup.conversation.turns)
        aligned = Alignment(aligned.position if aligned else 0, last)
    if aligned is None:
        return await _branch(given, lookup)
    start = aligned.start
    completes = match.completes(aligned)
    return ConversationMatch(
        lookup.state,
        lookup.conversation,
        aligned.position,
        lookup.exchanges[start:],
        lookup.marks[start:],
        before="".join(lookup.exchanges[start - 1].replies[-1:]) if start else "",
        begun=completes and start == last,
        completes=completes,
    )


async def _look_up(given: TurnInput, most_turns: int) -> _Lookup:
    request = given.request
    scope = given.caller.scope
    exchanges, whole = history.exchanges(request.items, most_turns)
    hashing = map(given.fingerprinter.mark, exchanges)
    marks = await asyncio.to_thread(list, hashing) if chars_in(exchanges) > 10 * THREAD_CHARS else list(hashing)
    ref = conversation_ref(scope, request.conversation_id) if request.conversation_id else None
    probes = []
    if not ref:
        probes = history.probes(given.fingerprinter, exchanges, marks, continues=continues(request), whole=whole)
    now = given.context.clock()
    state = await read_turn_state(given.user, scope, ref, probes[:_MOST_PROBES], now, given.layers_variant)
    conversation = state.conversation or _unstored(scope, request.conversation_id or given.new_conversation_id, now)
    return _Lookup(state, conversation, exchanges, marks, whole)


def _compare(given: TurnInput, lookup: _Lookup, first: ConversationMatch | None) -> divergence.Match:
    state = lookup.state
    going_on = continues(given.request)
    found = history.align(given.fingerprinter, state.marks, lookup.marks, continues=going_on, whole=lookup.whole)
    overtaken = first is not None and first.state.marks != state.marks
    return divergence.Match(lookup.conversation, state.marks, lookup.marks, found, going_on, state.alone, overtaken)


async def _branch(given: TurnInput, lookup: _Lookup) -> ConversationMatch:
    """The request starts a conversation of its own."""
    now = given.context.clock()
    new = _unstored(given.caller.scope, given.new_conversation_id, now)
    state = lookup.state
    if state.conversation:
        state = await read_turn_state(given.user, new.scope, new.ref, (), now, given.layers_variant)
    conversation = state.conversation or new
    if lookup.has_user_message:
        return ConversationMatch(state, conversation, 0, lookup.exchanges, lookup.marks)
    empty = Exchange(None, ())
    return ConversationMatch(state, conversation, 0, [empty], [given.fingerprinter.mark(empty)])


def _appended(given: TurnInput, lookup: _Lookup) -> ConversationMatch:
    """A user's message starts a turn at the end. A reply alone joins the last turn, or else is a greeting."""
    state = lookup.state
    conversation = lookup.conversation
    if not continues(given.request):
        before = "".join(lookup.exchanges[-2].replies[-1:]) if len(lookup.exchanges) > 1 else ""
        last = lookup.exchanges[-1:]
        return ConversationMatch(state, conversation, conversation.turns, last, lookup.marks[-1:], before)
    if not conversation.turns:
        empty = Exchange(None, ())
        return ConversationMatch(state, conversation, 0, [empty], [given.fingerprinter.mark(empty)])
    answered = Exchange(lookup.exchanges[-1].said if lookup.exchanges else None, ())
    marks = [state.marks[-MARK:]]
    return ConversationMatch(state, conversation, conversation.turns - 1, [answered], marks, begun=True, completes=True)


def _nothing_to_store(lookup: _Lookup, position: int) -> ConversationMatch:
    return ConversationMatch(lookup.state, lookup.conversation, position, (), ())


def _unstored(scope: str, name: str, now: float) -> Conversation:
    return Conversation(conversation_ref(scope, name), name, scope, now, now)


def chars_in(exchanges: Sequence[Exchange]) -> int:
    """Their length plus an allowance for each, as a measure of the work of hashing and masking them."""
    total = 0
    for said, replies in exchanges:
        total += len(said or "") + sum(map(len, replies)) + 50
    return total


def _resumed(lookup: _Lookup, resumes_at: int) -> ConversationMatch | None:
    """For a history that the upstream holds. None if the request branches off before the conversation's end."""
    state = lookup.state
    conversation = lookup.conversation
    position = min(resumes_at, conversation.turns)
    if lookup.has_user_message:
        same_words = state.marks.startswith(lookup.marks[0][:HALF], position * MARK)
        regenerates = same_words and position == conversation.turns - 1
        if position < conversation.turns and not regenerates:
            return None
        return ConversationMatch(state, conversation, position, lookup.exchanges, lookup.marks)
    if not position or position != resumes_at:
        return _nothing_to_store(lookup, position)
    if position < conversation.turns:
        return None
    # Only tool results came. The turn's words are in the store.
    mark = state.marks[(position - 1) * MARK : position * MARK]
    return ConversationMatch(
        state, conversation, position - 1, [Exchange(None, ())], [mark], begun=True, completes=True
    )
