"""A turn's one write: its messages, frozen layers, debug record and offers."""

from dataclasses import replace

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale, StoreUnavailable
from prompt_layers.fingerprints import HALF, MARK
from prompt_layers.language.words import label
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.turn import offers
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, continues, match_conversation
from prompt_layers.operations.turn.debug_records import debug_record_of
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.operations.turn.recording import Recording, make_recording
from prompt_layers.records import Conversation
from prompt_layers.store import turn_state
from prompt_layers.store.change import MOST_TURNS, Change
from prompt_layers.store.timeouts import chat_timeouts


async def store_turn(turn: OpenTurn, outcome: Outcome) -> OpenTurn:
    """Returns the turn at the place where it was stored, which other writes may move. Raises `StoreUnavailable`."""
    if not turn.records:
        return turn

    async def match_again_and_write() -> OpenTurn:
        match = await match_conversation(turn.given, first=turn.match)
        await _write(turn, match, outcome)
        return replace(turn, match=match)

    with chat_timeouts():
        try:
            await _write(turn, turn.match, outcome)
        except Stale:
            try:
                return await retrying(match_again_and_write)
            except Stale as stale:
                raise StoreUnavailable(str(stale)) from None
    return turn


async def _write(turn: OpenTurn, match: ConversationMatch, outcome: Outcome) -> None:
    """`match` is the latest read, and `turn.match` the one that the prompt was built from."""
    given = turn.given
    account = match.state.account
    now = given.context.clock()
    nothing_deleted = account.generation == turn.match.state.account.generation
    if not match.exchanges or (not nothing_deleted and await _was_deleted(turn, match)):
        return
    change = given.user.change(account)
    if account.switches.chat_history:
        recording = await make_recording(turn, match, outcome, now)
        if recording.buries:
            hashes = given.fingerprinter.burial_hashes(recording.marks[-MARK:], turn.said)
            change.bury_turn(given.caller.scope, hashes)
        if not match.conversation.revision and not any(each.messages for each in recording.turns):
            await change.commit(chat=True)
            return
        conversation = await _add_turns(change, turn, match, recording)
        if lifted := [each for each in recording.lifted if given.caller.may_change(each.scope)]:
            change.set_tombstones([each for each in account.tombstones if each not in lifted])
        if nothing_deleted:
            _add_prompt(change, turn, conversation, recording, outcome, now)
    if turn.offers or not continues(turn.request):
        # A deletion drops all offers, as they may hold its words.
        waiting = turn.offers if nothing_deleted else ()
        pending = offers.pending(waiting, given.caller.scope, match.marks[-1][:HALF], outcome.text, now)
        change.set_offers(match.conversation.ref, pending)
    if account.switches.chat_history or account.created_at is not None:
        client = turn.request.client
        change.introduce(client.name and label(client.name), client.email and label(client.email))
    await change.commit(chat=True)


async def _was_deleted(turn: OpenTurn, match: ConversationMatch) -> bool:
    """Whether the user or the conversation was deleted during the turn. The reply may repeat anything of either."""
    first = turn.match
    if match.state.account.erasure != first.state.account.erasure:
        return True
    if not first.conversation.revision:
        return False
    stored = await turn.given.user.conversation(first.conversation.ref)
    return stored is None or stored.created_at != first.conversation.created_at


async def _add_turns(change: Change, turn: OpenTurn, match: ConversationMatch, recording: Recording) -> Conversation:
    conversation = match.conversation
    turns = recording.turns
    if recording.adds_round:
        replies = [each for each in turns[-1].messages if each.role == "assistant"]
        return change.add_round(conversation, replies[0]) if replies else conversation
    live_from = match.position + len(turns) - 1
    brings_history = len(turns) > 1 + match.completes
    if not brings_history and conversation.live_from is not None:
        live_from = min(conversation.live_from, live_from)
    named = conversation.named or turn.request.conversation_id is not None
    conversation = replace(conversation, named=named, live_from=live_from)
    # A long history is written ahead in pieces. If one fails, the next request brings the rest.
    start = 0
    while len(turns) - start > MOST_TURNS:
        stop = start + MOST_TURNS
        piece = turn.given.user.change(match.state.account)
        marks = recording.marks[start * MARK : stop * MARK]
        conversation = piece.splice(conversation, match.position + start, turns[start:stop], marks)
        await piece.commit()
        start = stop
    return change.splice(conversation, match.position + start, turns[start:], recording.marks[start * MARK :])


def _add_prompt(
    change: Change, turn: OpenTurn, conversation: Conversation, recording: Recording, outcome: Outcome, now: float
) -> None:
    """Counts the model, keeps the layers frozen for the next turn, and adds the debug record."""
    state = turn.match.state
    if not continues(turn.request):
        turn_state.count_model(change, conversation.scope, label(turn.request.model))
    name = turn_state.keep_layers(change, turn.frozen, state.layers_name, now)
    turn_state.pin_layers(change, conversation, name, turn.frozen, state.account.epoch, turn.given.layers_variant, now)
    if recording.turns[-1].messages:
        turn_state.keep_debug_record(change, debug_record_of(turn, conversation, name, recording, outcome))
