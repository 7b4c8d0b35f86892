"""Memory's part in a chat turn: one read before the upstream call, and one write before the reply ends."""

import asyncio
import os
from collections.abc import Awaitable, Sequence

from prompt_layers.caller import Caller, check_id
from prompt_layers.chat import ChatRequest, LayerName, Outcome, Prompt
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Stale, StoreUnavailable
from prompt_layers.facts.outdated import Outdated
from prompt_layers.fingerprints import HALF, MARK, Fingerprinter
from prompt_layers.immutable import changed, immutable
from prompt_layers.language import answers, intent, masking
from prompt_layers.language.words import label
from prompt_layers.meanwhile import meanwhile
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS, for_storage, message_id
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.turn import commands, offers, recording
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, continues, place
from prompt_layers.operations.turn.debug_records import Asked
from prompt_layers.operations.turn.notes import Given, Notes, Written
from prompt_layers.operations.turn.recording import Moment, Recording
from prompt_layers.prompt import assemble, session_metadata
from prompt_layers.prompt.assemble import Budget
from prompt_layers.prompt.freeze import Frozen, freeze, tagged
from prompt_layers.prompt.layer import LayerInput, Material
from prompt_layers.records import Conversation, Message, Offer, Origin, Switches
from prompt_layers.store.change import MOST_TURNS, Change
from prompt_layers.store.user import UserStore
from prompt_layers.zones import zone_of

_THREAD_FACTS = 100


@immutable
class _Setting:
    """What stays the same through a turn."""

    context: MemoryContext
    caller: Caller
    user: UserStore
    fingerprinter: Fingerprinter
    request: ChatRequest
    budget: Budget
    new_id: str
    started: float
    variant: str
    """Frozen layers serve only requests that would have been given the same."""

    def place(
        self, *, foreseeing: bool = False, first: ConversationMatch | None = None
    ) -> Awaitable[ConversationMatch]:
        scope, now, foresight = self.caller.scope, self.context.clock(), self.context.foresight if foreseeing else None
        return place(
            self.user, self.fingerprinter, scope, self.request, self.new_id, now, self.variant, foresight, first
        )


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
) -> "OpenTurn":
    """Raises `StoreUnavailable`. A `preview` changes nothing, whatever the message asks for."""
    if request.conversation_id is not None:
        check_id("conversation", request.conversation_id)
    if not context.store.secret:
        await context.store.ready(chat=True)
    user, fingerprinter, budget = (
        context.store.user(caller.owner),
        Fingerprinter(context.store.secret),
        Budget.of(context.config, window),
    )
    new_id, variant = f"conv_{os.urandom(8).hex()}", f"{budget.memory}/{context.config.recent_items}"
    setting = _Setting(context, caller, user, fingerprinter, request, budget, new_id, context.clock(), variant)
    request_id = request_id or new_request_id()
    turn = OpenTurn(setting, await setting.place(foreseeing=not preview), preview, request_id)
    if not await turn.prepare(preview):
        turn = OpenTurn(setting, await setting.place(), preview, request_id)
        await turn.prepare(preview)
    return turn


class OpenTurn:
    prompt: Prompt
    _frozen: Frozen

    def __init__(self, setting: _Setting, match: ConversationMatch, preview: bool, request_id: str) -> None:
        self._setting, self._match = setting, match
        self.context, self.request, self.window = setting.context, setting.request, setting.budget.window
        self.request_id = request_id
        self.records = setting.request.mode == "on" and not preview
        self.continues = continues(setting.request)
        self.said = for_storage(match.exchanges[-1].said or "") if match.exchanges else ""
        """The user's latest words, unmasked."""
        self._commands: Sequence[intent.Command] = ()
        self._notices: Sequence[Notice] = ()
        self._offers: list[Offer] = []
        self._notice = ""
        self._cleared: Sequence[str] | None = None
        self._notes: Notes | None = None
        mark = match.marks[-1] if match.marks else ""
        self._message_id = message_id(match.conversation.ref, self.position - 1, 0, mark)

    async def prepare(self, preview: bool) -> bool:
        """False if its placement was foreseen wrongly. Nothing has been done then."""
        may_agree = False
        if self.said and not self.continues:
            large = len(self.said) > THREAD_CHARS
            self._commands = await asyncio.to_thread(_commands, self.said) if large else _commands(self.said)
            may_agree = self.request.mode == "on" and answers.may_be_yes(self.said)
        confirmed = self._match.state.confirmed
        if self._commands or may_agree:
            if confirmed and not await confirmed():
                return False
            confirmed = None
            await self._apply_commands(may_agree, preview)
        layers = self._match.state.layers
        self._frozen = await self._freeze(layers) if isinstance(layers, Material) else layers
        await self.reassemble(self.request)
        return not confirmed or await confirmed()

    @property
    def conversation_id(self) -> str:
        return self._match.conversation.id

    @property
    def position(self) -> int:
        """How many turns the conversation has once this one is recorded."""
        return self._match.position + len(self._match.exchanges)

    @property
    def switches(self) -> Switches:
        return self._match.state.account.switches

    @property
    def message(self) -> Message:
        """The user's latest, as it will be stored."""
        return Message(self._message_id, "user", masking.mask(self.said), self._setting.started)

    @property
    def forgets(self) -> bool:
        """It asks for a deletion, or agrees to one."""
        asks = any(isinstance(command, intent.Forget) for command in self._commands)
        return asks or any(notice.kind == "forgotten" for notice in self._notices)

    @property
    def offers_to_forget(self) -> bool:
        return any(offer.action == "forget" for offer in self._offers)

    def add_offer(self, offer: Offer) -> None:
        """For one that a tool has made."""
        self._offers.append(offer)

    async def _apply_commands(self, may_agree: bool, preview: bool) -> None:
        setting, request = self._setting, self.request
        notices: list[Notice] = []
        if may_agree:
            ref = self._match.conversation.ref
            notices = await offers.settle(
                self.context, setting.caller, setting.fingerprinter, request, ref, self.said, dry_run=preview
            )
        if any(notice.kind != "unconfirmed" for notice in notices):
            self._commands = ()  # "Yes, forget Tom" is no second request
        if request.mode != "on":
            notices += [commands.decline(each, "Memory is read-only in this chat.") for each in self._commands]
        elif not request.teaches:
            notices += [commands.decline(each, "Memory is not changed in a role play.") for each in self._commands]
        else:
            origin, zone = Origin(self.conversation_id, self._message_id), request.client.timezone
            notices += await commands.apply_all(
                self.context,
                setting.caller,
                self._commands,
                origin,
                zone,
                opens_chat=self.position == 1,
                dry_run=preview,
            )
        if not notices:
            return
        if request.mode == "on":
            self._match = await setting.place(first=self._match)
        self._notices = notices
        self._offers = [notice.offer for notice in notices if notice.offer]
        self._notice = tagged("memory_notice", commands.tell(self.context, notices))

    async def _freeze(self, material: Material) -> Frozen:
        state, context = self._match.state, self.context
        now, scopes = context.clock(), self._setting.caller.scopes
        first = next((item.words for item in self.request.items if assemble.starts_turn(item)), "")
        zone = zone_of(self.request.client.timezone)
        outdated = Outdated((fact for fact in material.facts if fact.scope in scopes), now)
        given = LayerInput(state.account, material, scopes, first or "", now, outdated, context.templates, zone)
        arguments = (given, self.request.client, self._setting.budget.memory, context.tokens)
        if len(material.facts) > _THREAD_FACTS or not context.tokens.loaded:
            return await asyncio.to_thread(freeze, *arguments)
        return freeze(*arguments)

    async def reassemble(self, request: ChatRequest, attachment: str = "") -> Prompt:
        """For the request with other tools, or with more attached to its latest message."""
        context, frozen = self.context, self._frozen
        layers: list[tuple[LayerName, str]] = list(frozen.layers)
        if frozen.figures:
            metadata = session_metadata.render(context.templates, frozen.figures, request.client)
            layers[:0] = [("session_metadata", tagged("session_metadata", metadata))] if metadata else []
        attached = "\n\n".join(filter(None, (self._notice, attachment)))
        system = context.config.system_prompt
        room = assemble.room_in_doubt(request, self._setting.budget, (system, attached, *dict(layers).values()))
        arguments = (request, system, layers, frozen.left_out, attached, room, context.tokens)
        counted = () if room is None else (request.instructions, request.tools_text, *[i.text for i in request.items])
        if not context.tokens.is_quick(counted):
            self.prompt = await asyncio.to_thread(assemble.assemble, *arguments)
        else:
            self.prompt = assemble.assemble(*arguments)
        return self.prompt

    def clear_ahead(self) -> Sequence[str]:
        """Calling this while the upstream works leaves `record` less to do while the client waits."""
        if self._cleared is None:
            self._cleared = recording.clear_ahead(self.request, self._match, self.said)
        return self._cleared

    async def record(self, outcome: Outcome) -> None:
        """Stores the turn. `close` must follow. Raises `StoreUnavailable`."""
        if not self.records:
            return
        match = self._match
        moment = Moment(
            self._setting.started,
            self._message_id,
            anew=not self.continues,
            forgets=self.forgets,
            removed=bool(self._commands) and any(notice.kind == "forgotten" for notice in self._notices),
            unmatched=[notice.text for notice in self._notices if notice.kind == "unmatched" and notice.text],
            tombstones=match.state.account.tombstones,
            cleared=self.clear_ahead(),
        )

        async def attempt() -> None:
            nonlocal match
            match = await self._setting.place(first=self._match)
            await self._write(match, moment, outcome)

        try:
            try:
                await self._write(match, moment, outcome)
            except Stale:
                await retrying(attempt)
        except Stale as stale:
            raise StoreUnavailable(str(stale)) from None
        self._match = match

    async def close(self) -> None:
        """Writes what the client need not wait for. Raises `StoreUnavailable`."""
        notes, self._notes = self._notes, None
        if notes:
            await notes.write()

    async def _write(self, match: ConversationMatch, moment: Moment, outcome: Outcome) -> None:
        setting, account, now = self._setting, match.state.account, self.context.clock()
        undisturbed = account.generation == self._match.state.account.generation
        if not match.exchanges or (not undisturbed and await self._was_deleted(match)):
            return
        change, client = setting.user.change(account), self.request.client
        notes = None
        if account.switches.chat_history:
            made = await recording.prepare(
                setting.user, setting.fingerprinter, self.request, match, moment, outcome, now
            )
            if moment.removed or moment.unmatched:
                change.bury_turn(
                    setting.caller.scope, setting.fingerprinter.burial_hashes(made.marks[-MARK:], self.said)
                )
            if not match.conversation.revision and not any(turn.messages for turn in made.turns):
                await change.commit(chat=True)
                return
            conversation = await self._add_turns(change, match, made)
            if lifted := [each for each in made.lifted if setting.caller.may_change(each.scope)]:
                change.set_tombstones([each for each in account.tombstones if each not in lifted])
            if undisturbed:
                marks = match.state.marks[: match.position * MARK] + made.marks
                written = Written(conversation, marks, made, outcome, now)
                notes = Notes(setting.user, self.context.foresight, self._given(), written)
                if notes.wait:
                    meanwhile(notes.prepare)
                else:
                    notes.join(change)
        if moment.anew or self._offers:
            # A deletion drops all offers, as they may hold its words.
            waiting = self._offers if undisturbed else ()
            pending = offers.pending(waiting, setting.caller.scope, match.marks[-1][:HALF], outcome.text, now)
            change.set_offers(match.conversation.ref, pending)
        if account.switches.chat_history or account.created_at is not None:
            change.introduce(client.name and label(client.name), client.email and label(client.email))
        await change.commit(chat=True)
        if notes and notes.wait:
            self._notes = notes
        elif notes:
            notes.foresee()

    async def _was_deleted(self, match: ConversationMatch) -> bool:
        """The user or the conversation, while the reply was on its way. It may repeat anything of either."""
        first = self._match
        if match.state.account.erasure != first.state.account.erasure:
            return True
        if not first.conversation.revision:
            return False
        stored = await self._setting.user.conversation(first.conversation.ref)
        return stored is None or stored.created_at != first.conversation.created_at

    async def _add_turns(self, change: Change, match: ConversationMatch, made: Recording) -> Conversation:
        conversation = match.conversation
        if made.adds_round:
            replies = [each for each in made.turns[-1].messages if each.role == "assistant"]
            return change.add_round(conversation, replies[0]) if replies else conversation
        current = match.position + len(made.turns) - 1
        brings_history = len(made.turns) > 1 + match.completes
        live_from = (
            current if brings_history or conversation.live_from is None else min(conversation.live_from, current)
        )
        named = conversation.named or self.request.conversation_id is not None
        conversation = changed(conversation, named=named, live_from=live_from)
        # A long history goes ahead in pieces. If one fails, the next request brings the rest.
        start = 0
        while len(made.turns) - start > MOST_TURNS:
            ahead, stop = self._setting.user.change(match.state.account), start + MOST_TURNS
            marks = made.marks[start * MARK : stop * MARK]
            conversation = ahead.splice(conversation, match.position + start, made.turns[start:stop], marks)
            await ahead.commit()
            start = stop
        return change.splice(conversation, match.position + start, made.turns[start:], made.marks[start * MARK :])

    def _given(self) -> Given:
        setting = self._setting
        asked = Asked(self.request_id, setting.started, self.request, self.said, self.window, self.prompt)
        return Given(self._match.state, self._frozen, setting.variant, setting.fingerprinter, asked, not self.continues)


def _commands(said: str) -> Sequence[intent.Command]:
    """Most messages hold none, and are spared the masking."""
    return intent.detect(masking.mask(said)) if intent.detect(said) else ()
