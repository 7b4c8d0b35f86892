"""Memory's part of a turn before the upstream call: one read, the user's commands, and the prompt."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.caller import Caller, check_id
from prompt_layers.chat import ChatRequest, Lookup, Prompt
from prompt_layers.context import MemoryContext
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import intent, masking
from prompt_layers.operations.conversations.stored_form import for_storage, message_id
from prompt_layers.operations.turn.command_handling import handle_commands
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, continues, match_conversation
from prompt_layers.operations.turn.cut_turns import turns_out_of_sight
from prompt_layers.operations.turn.previewing import after_effects
from prompt_layers.operations.turn.prompting import build_prompt, frozen_layers
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt.assemble import Budget
from prompt_layers.prompt.freeze import Frozen
from prompt_layers.records import Message, Offer, Switches
from prompt_layers.search.service import SearchService
from prompt_layers.store.timeouts import chat_timeouts


@dataclass(frozen=True, slots=True)
class OpenTurn:
    """A turn that is ready to go upstream. `storing.store_turn` writes it once the reply is known."""

    given: TurnInput
    match: ConversationMatch
    said: str
    """The user's latest words, unmasked."""
    message_id: str
    commands: Sequence[intent.Command]
    notices: Sequence[Notice]
    offers: list[Offer]
    """What will wait for the user's yes. Memory tools add to it."""
    frozen: Frozen
    prompt: Prompt
    lookups: list[Lookup] = field(default_factory=list)
    """Memory tools and inline recall add to it."""

    @property
    def request(self) -> ChatRequest:
        return self.given.request

    @property
    def window(self) -> int | None:
        return self.given.budget.window

    @property
    def records(self) -> bool:
        """Whether this turn may change memory."""
        return self.request.mode == "on" and not self.given.preview

    @property
    def conversation_id(self) -> str:
        return self.match.conversation.id

    @property
    def position(self) -> int:
        return self.match.turn_count

    @property
    def turns_out_of_sight(self) -> int:
        return turns_out_of_sight(self.request, self.match, self.prompt)

    @property
    def switches(self) -> Switches:
        return self.match.state.account.switches

    @property
    def message(self) -> Message:
        """The user's latest message, as it will be stored."""
        return Message(self.message_id, "user", masking.mask(self.said), self.given.started)

    @property
    def forgets(self) -> bool:
        """Whether the message asks for a deletion, or agrees to one."""
        asks = any(isinstance(command, intent.Forget) for command in self.commands)
        return asks or any(notice.kind == "forgotten" for notice in self.notices)

    @property
    def offers_to_forget(self) -> bool:
        return any(offer.action == "forget" for offer in self.offers)

    def add_offer(self, offer: Offer) -> None:
        self.offers.append(offer)


def new_request_id() -> str:
    return f"req_{os.urandom(8).hex()}"


async def open_turn(
    context: MemoryContext,
    caller: Caller,
    request: ChatRequest,
    window: int | None,
    *,
    preview: bool = False,
    request_id: str = "",
    search: SearchService | None = None,
    recalls: bool = True,
) -> OpenTurn:
    """Raises `StoreUnavailable`. A `preview` changes nothing, whatever the message asks for.

    Without `search`, nothing is chosen by meaning. Unless it `recalls`, it gets no related history.
    """
    if request.conversation_id is not None:
        check_id("conversation", request.conversation_id)
    if not context.store.secret:
        await context.store.ready(chat=True)
    given = TurnInput(
        context=context,
        caller=caller,
        user=context.store.user(caller.owner),
        fingerprinter=Fingerprinter(context.store.secret),
        request=request,
        request_id=request_id or new_request_id(),
        budget=Budget.of(context.config, window),
        new_conversation_id=f"conv_{os.urandom(8).hex()}",
        started=context.clock(),
        preview=preview,
        search=search,
        recalls=recalls,
    )
    match = await match_conversation(given)
    said = for_storage(match.exchanges[-1].said or "") if match.exchanges else ""
    mark = match.marks[-1] if match.marks else ""
    said_id = message_id(match.conversation.ref, match.turn_count - 1, 0, mark)
    if request.appended and request.appended.said_id:
        said_id = request.appended.said_id

    commands: Sequence[intent.Command] = ()
    notices: list[Notice] = []
    if said and not continues(request):
        with chat_timeouts():
            commands, notices = await handle_commands(given, match, said, said_id)
    if preview and (effects := [notice.effect for notice in notices if notice.effect]):
        given, match = await after_effects(given, match, effects)
    elif notices and request.mode == "on":
        match = await match_conversation(given, first=match)  # the commands may have changed memory

    offers = [notice.offer for notice in notices if notice.offer]
    frozen = await frozen_layers(given, match)
    frozen, prompt = await build_prompt(given, match, request, frozen, notices)
    return OpenTurn(given, match, said, said_id, commands, notices, offers, frozen, prompt)


async def with_recall(turn: OpenTurn, request: ChatRequest, recalled: str) -> OpenTurn:
    """The turn with `recalled` attached to its latest message. `request` is the turn's, without the memory tools."""
    frozen, prompt = await build_prompt(turn.given, turn.match, request, turn.frozen, turn.notices, recalled)
    return replace(turn, frozen=frozen, prompt=prompt)
