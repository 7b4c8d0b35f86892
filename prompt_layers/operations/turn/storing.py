"""A turn's one write: its messages, frozen layers, debug record and offers."""

from dataclasses import replace

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale, StoreUnavailable
from prompt_layers.fingerprints import HALF, MARK
from prompt_layers.language.words import label
from prompt_layers.operations.conversations.ingesting import Piece, ingest_turns
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.turn import offers
from prompt_layers.operations.turn.conversation_matching import ConversationMatch, continues, match_conversation
from prompt_layers.operations.turn.debug_records import debug_record_of
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.operations.turn.recording import Recording, make_recording
from prompt_layers.records import Account, Conversation
from prompt_layers.store import turn_state
from prompt_layers.store.change import Change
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

    async def commit(change: Change) -> None:
        if turn.offers or not continues(turn.request):
            # A deletion drops all offers, as they may hold its words.
            waiting = turn.offers if nothing_deleted else ()
            pending = offers.pending(waiting, given.caller.scope, match.marks[-1][:HALF], outcome.text, now)
            change.set_offers(match.conversation.ref, pending)
        if account.switches.chat_history or account.created_at is not None:
            client = turn.request.client
            change.introduce(client.name and label(client.name), client.email and label(client.email))
        await change.commit(chat=True)

    if not account.switches.chat_history:
        await commit(given.user.change(account))
        return
    recording = await make_recording(turn, match, outcome, now)

    async def commit_piece(piece: Piece) -> None:
        if not piece.is_last:
            await piece.change.commit()  # If a later piece fails, the next request brings the rest.
            return
        _add_deletions(piece.change, turn, account, recording)
        if nothing_deleted:
            _add_prompt(piece.change, turn, piece.after, recording, outcome, now)
        await commit(piece.change)

    if not match.conversation.revision and not any(each.messages for each in recording.turns):
        change = given.user.change(account)
        _add_deletions(change, turn, account, recording)
        await change.commit(chat=True)
    elif recording.adds_round:
        await commit_piece(_round(given.user.change(account), match.conversation, recording))
    else:
        conversation = _header(turn, match, recording)
        await ingest_turns(
            given.user, account, conversation, match.position, recording.turns, recording.marks, commit_piece
        )


async def _was_deleted(turn: OpenTurn, match: ConversationMatch) -> bool:
    """Whether the user or the conversation was deleted during the turn. The reply may repeat anything of either."""
    first = turn.match
    if match.state.account.erasure != first.state.account.erasure:
        return True
    if not first.conversation.revision:
        return False
    stored = await turn.given.user.conversation(first.conversation.ref)
    return stored is None or stored.created_at != first.conversation.created_at


def _round(change: Change, conversation: Conversation, recording: Recording) -> Piece:
    """A further reply in a turn that stays open."""
    replies = [each for each in recording.turns[-1].messages if each.role == "assistant"]
    written = change.add_round(conversation, replies[0]) if replies else conversation
    return Piece(change, (), conversation, written, is_last=True)


def _header(turn: OpenTurn, match: ConversationMatch, recording: Recording) -> Conversation:
    conversation = match.conversation
    live_from = match.position + len(recording.turns) - 1
    brings_history = len(recording.turns) > 1 + match.completes
    if not brings_history and conversation.live_from is not None:
        live_from = min(conversation.live_from, live_from)
    named = conversation.named or turn.request.conversation_id is not None
    return replace(conversation, named=named, live_from=live_from)


def _add_deletions(change: Change, turn: OpenTurn, account: Account, recording: Recording) -> None:
    """Keeps a "forget" from being stored when it is resent, and lifts the deletions of what was said anew."""
    given = turn.given
    if recording.buries:
        change.bury_turn(given.caller.scope, given.fingerprinter.burial_hashes(recording.marks[-MARK:], turn.said))
    if lifted := [each for each in recording.lifted if given.caller.may_change(each.scope)]:
        change.set_tombstones([each for each in account.tombstones if each not in lifted])


def _add_prompt(
    change: Change, turn: OpenTurn, conversation: Conversation, recording: Recording, outcome: Outcome, now: float
) -> None:
    """Counts the model, keeps the layers frozen for the next turn, and adds the debug record."""
    state = turn.match.state
    if not continues(turn.request) and (turn.request.model or not turn.request.appended):
        turn_state.count_model(change, conversation.scope, label(turn.request.model))
    known_as = state.layers_name if turn.frozen is state.layers else None
    name = turn_state.keep_layers(change, turn.frozen, known_as, now)
    turn_state.pin_layers(change, conversation, name, turn.frozen, state.account.epoch, turn.given.layers_variant, now)
    if recording.turns[-1].messages:
        turn_state.keep_debug_record(change, debug_record_of(turn, conversation, name, recording, outcome))
