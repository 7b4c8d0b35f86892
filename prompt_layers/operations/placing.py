"""Finding the stored conversation that a request continues, and the place in it."""

import asyncio
from collections.abc import Sequence

from prompt_layers import history, limits
from prompt_layers.assemble import starts_turn
from prompt_layers.chat import ChatRequest
from prompt_layers.history import HALF, MARK, Alignment, Exchange, Marker
from prompt_layers.immutable import immutable
from prompt_layers.operations.conversations import THREAD_CHARS
from prompt_layers.records import Conversation
from prompt_layers.store.foresight import Foresight
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.opening import Opening, read_opening
from prompt_layers.store.user import UserStore

_USUAL_TURNS = 3
"""The last exchange nearly always matches, so older ones are hashed only when none of these does."""
_MOST_TURNS = limits.CONVERSATION_MESSAGES // 2
_MOST_PROBES = 400


@immutable
class Placement:
    opening: Opening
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


def continues(request: ChatRequest) -> bool:
    """The latest user message was answered before: this is a tool round, or a reply that goes on."""
    for item in reversed(request.items):
        if item.role == "assistant" or starts_turn(item):
            return item.role == "assistant"
    return True


async def place(
    user: UserStore,
    marker: Marker,
    scope: str,
    request: ChatRequest,
    new_id: str,
    now: float,
    variant: str,
    foresight: Foresight | None,
) -> Placement:
    """With `foresight`, the placement's opening may have to be `confirmed`."""
    given = request.conversation_id
    ref, going_on = conversation_ref(scope, given) if given else None, continues(request)
    for most in (_USUAL_TURNS, _MOST_TURNS):
        exchanges, whole = history.exchanges(request.items, most)
        if chars_in(exchanges) > 10 * THREAD_CHARS:
            marks = await asyncio.to_thread(list, map(marker.mark, exchanges))
        else:
            marks = list(map(marker.mark, exchanges))
        foresees = foresight if most == _USUAL_TURNS and request.resumes_at is None else None
        probes, foreseen = [], None
        if foresees or not ref:
            probes = history.probes(marker, exchanges, marks, continues=going_on, whole=whole)[:_MOST_PROBES]
        if foresees and probes:
            foreseen = foresees.take(user, scope, ref, probes[0], now, variant)
        opening = foreseen or await read_opening(user, scope, ref, () if ref else probes, now, variant)
        if request.resumes_at is not None:
            found = None
        else:
            found = history.align(marker, opening.marks, marks, continues=going_on, whole=whole)
        if found or whole:
            break

    name = given or new_id
    conversation = opening.conversation or Conversation(conversation_ref(scope, name), name, scope, now, now)
    if request.resumes_at is not None:
        return _resumed(opening, conversation, request, exchanges, marks)
    if not exchanges or exchanges[-1].said is None:
        return Placement(opening, conversation, conversation.turns, (), ())
    if found is None and request.abridged and conversation.turns:
        found, going_on = Alignment(conversation.turns, len(marks) - 1), False
    if found is None and going_on and opening.account.erased:
        # The turn began before the erasure.
        return Placement(opening, conversation, conversation.turns, (), ())
    if found is None:
        # Under a known id, a history that shares nothing is added rather than put in the place of what is there.
        restarts = request.resends_all or opening.marks.startswith(marks[0][:HALF])
        found = Alignment(0 if restarts else conversation.turns, len(marks) - 1 if opening.account.erased else 0)
        going_on = False
    before = exchanges[found.start - 1].replies[-1:] if found.start else ()
    begun = going_on and opening.marks.startswith(marks[-1][:HALF], found.position * MARK)
    rest = slice(found.start, None)
    return Placement(opening, conversation, found.position, exchanges[rest], marks[rest], "".join(before), begun)


def chars_in(exchanges: Sequence[Exchange]) -> int:
    """With an allowance for each, as a measure of the work that they make."""
    total = 0
    for said, replies in exchanges:
        total += len(said or "") + sum(map(len, replies)) + 50
    return total


def _resumed(
    opening: Opening, conversation: Conversation, request: ChatRequest, exchanges: list[Exchange], marks: list[str]
) -> Placement:
    position = min(request.resumes_at or 0, conversation.turns)
    if exchanges and exchanges[-1].said is not None:
        return Placement(opening, conversation, position, exchanges, marks)
    if not position or position != request.resumes_at:
        return Placement(opening, conversation, position, (), ())
    # Only tool results came. The turn's words are in the store, and are read when it is recorded.
    mark = opening.marks[(position - 1) * MARK : position * MARK]
    return Placement(opening, conversation, position - 1, [Exchange(None, ())], [mark], begun=True)
