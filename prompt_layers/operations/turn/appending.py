"""Appending the messages of a chat that does not go through the proxy. Each exchange is a turn like any other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.caller import Caller, check_id
from prompt_layers.chat import Appended, ChatRequest, Item, Outcome
from prompt_layers.facts import cuts
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.prompt.assemble import starts_turn
from prompt_layers.records import Turn
from prompt_layers.search.service import SearchService
from prompt_layers.store import appends
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.turn_state import read_offers
from prompt_layers.store.user import UserStore

_TURNS_READ = 100
"""The stored turns in which ids are looked for, since they may have been posted or imported."""
_CONTEXT_ITEMS = 12
_REPLY_FOLLOWS = Item("assistant", "", None)


@dataclass(frozen=True, slots=True)
class Receipt:
    taken: int
    repeated: int
    """Messages whose ids had been taken before."""
    notices: Sequence[Notice]


@dataclass(frozen=True, slots=True)
class _Exchange:
    """A user's message and its replies, without those that were taken before."""

    said: Item | None = None
    said_id: str | None = None
    is_new: bool = False
    """Otherwise the replies belong to the conversation's last turn, and `said` is only their context."""
    replies: list[tuple[str, str | None]] = field(default_factory=list)
    """Each with its id."""

    @property
    def ids(self) -> list[str | None]:
        said = [self.said_id] if self.is_new else []
        return said + [reply_id for _, reply_id in self.replies]


async def append_messages(
    search: SearchService,
    caller: Caller,
    request: ChatRequest,
    ids: Sequence[str | None],
    window: int | None,
    starts_role_play: Callable[[str], bool],
) -> Receipt:
    """`ids` has an entry for each of the request's items. The mode `read` only gives notices, and `off` nothing."""
    context = search.context
    ref = conversation_ref(caller.scope, check_id("conversation", request.conversation_id or ""))
    if request.mode == "off":
        return Receipt(0, 0, ())
    user = context.store.user(caller.owner)
    notices: list[Notice] = []
    taken = 0
    async with appends.appending_to(user, ref):
        stored = await _last_turns(user, ref, _TURNS_READ)
        known = await appends.taken_among(user, ref, [each for each in ids if each])
        known.update(message.id for turn in stored for message in cuts.all_messages(turn))
        exchanges, repeated = _new_exchanges(request.items, ids, known)

        history = _items_of(stored)
        if starts_role_play(_openings(history)):
            request = replace(request, teaches=False)
        for exchange in exchanges:
            history = history[-_CONTEXT_ITEMS:]
            if exchange.said:
                # Also if it is a repeat: this copy is unmasked, so that its secrets are found in the reply.
                history.append(exchange.said)
            notices += await _take(search, caller, replace(request, items=history), exchange, window, ref)
            history = history + [Item("assistant", text, text) for text, _ in exchange.replies]
            if request.mode == "on":
                await appends.note_taken(user, ref, [each for each in exchange.ids if each], context.clock())
                taken += len(exchange.ids)
    return Receipt(taken, repeated, notices)


async def _take(
    search: SearchService, caller: Caller, request: ChatRequest, exchange: _Exchange, window: int | None, ref: str
) -> Sequence[Notice]:
    context = search.context
    reply_id = exchange.replies[-1][1] if exchange.replies else None
    # The caller holds the history, as an upstream does for a chain of responses. A reply alone had a turn before it.
    resumes_at = 0 if exchange.is_new else 1
    request = replace(request, appended=Appended(exchange.said_id, reply_id), resumes_at=resumes_at)
    if not exchange.is_new:
        request = replace(request, items=[*request.items, _REPLY_FOLLOWS])
    turn = await open_turn(context, caller, request, window, search=search, recalls=context.config.recall != "off")
    if not exchange.is_new:
        last = await _last_turns(turn.given.user, ref, 1)
        if turn.switches.chat_history and last and not last[0].messages:
            return ()  # The turn was deleted, and its reply would have gone with it.
        # Only now is it known whether the reply asks about what was offered.
        if waiting := (await read_offers(turn.given.user)).get(ref):
            turn = replace(turn, offers=list(waiting.offers))
    reply = "\n\n".join(text for text, _ in exchange.replies)
    await store_turn(turn, Outcome(reply, finished=bool(reply)))
    return turn.notices


def _new_exchanges(items: Sequence[Item], ids: Sequence[str | None], known: set[str]) -> tuple[list[_Exchange], int]:
    """Also returns how many messages are repeats."""
    seen = set(known)
    exchanges = [_Exchange()]
    repeated = 0
    for item, item_id in zip(items, ids, strict=True):
        is_reply = item.role == "assistant" and bool(item.words and item.words.strip())
        if not is_reply and not starts_turn(item):
            continue
        is_new = item_id not in seen
        repeated += not is_new
        if item_id:
            seen.add(item_id)
        if not is_reply:
            exchanges.append(_Exchange(item, item_id, is_new))
        elif is_new:
            exchanges[-1].replies.append((item.words or "", item_id))
    return [each for each in exchanges if each.ids], repeated


async def _last_turns(user: UserStore, ref: str, most: int) -> list[Turn]:
    conversation = await user.conversation(ref)
    if conversation is None or not conversation.turns:
        return []
    return await user.turns(ref, max(conversation.turns - most, 0), conversation.turns)


def _items_of(turns: Sequence[Turn]) -> list[Item]:
    return [Item(message.role, message.text, message.text) for turn in turns for message in turn.messages]


def _openings(history: Sequence[Item]) -> str:
    """The start of the user's first and latest messages, where chat looks for role play too."""
    items = [*history[:3], *history[-9:]]
    return "\n".join(item.text[:200] for item in items if item.role == "user")
