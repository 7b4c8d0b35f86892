"""What a turn leaves besides its messages: its debug record, a count of its model, and its frozen layers.

No conversation is the poorer without these, so a usual turn writes them after the reply's last byte.
"""

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale, StoreUnavailable
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.immutable import immutable
from prompt_layers.language.words import label
from prompt_layers.operations.turn.debug_records import Asked, debug_record_of
from prompt_layers.operations.turn.recording import Recording
from prompt_layers.prompt.freeze import Frozen
from prompt_layers.records import Conversation
from prompt_layers.store import turn_state as store
from prompt_layers.store.change import Change
from prompt_layers.store.foresight import Foresight
from prompt_layers.store.turn_state import TurnState
from prompt_layers.store.user import UserStore


@immutable
class Given:
    """What the turn was given."""

    state: TurnState
    frozen: Frozen
    variant: str
    fingerprinter: Fingerprinter
    asked: Asked
    anew: bool
    """It is no further round of an earlier request."""


@immutable
class Written:
    """What the turn's own write makes of it."""

    conversation: Conversation
    marks: str
    """All of the conversation's."""
    made: Recording
    outcome: Outcome
    now: float


@immutable
class _Draft:
    change: Change
    foreseen: TurnState
    good_until: float
    """When the layers thaw."""


class Notes:
    def __init__(self, user: UserStore, foresight: Foresight, given: Given, written: Written) -> None:
        self._user, self._foresight, self._given, self._written = user, foresight, given, written
        self.wait = bool(given.state.layers_name and user.connection.line)
        """New layers cannot: another process may need them as soon as the client has its reply. And through
        redis-py, this process's next read could overtake the write."""
        self._draft: _Draft | None = None

    def join(self, write: Change) -> None:
        """For those that cannot `wait`. `write` is the turn's own."""
        self._draft = self._added_to(write)

    def prepare(self) -> None:
        """Leaves `write` less to do."""
        self._drafted()

    def foresee(self) -> None:
        """Only once the turn is stored."""
        draft = self._drafted()
        self._foresight.keep(self._user, draft.foreseen, self._given.variant, draft.good_until)

    async def write(self) -> None:
        """For those that `wait`. A deletion or a change of settings drops them. Raises `StoreUnavailable`."""
        self.foresee()  # the next turn may come before Redis has answered
        try:
            await self._drafted().change.commit(chat=True)
        except (Stale, StoreUnavailable) as error:
            # The copy may hold what was deleted since the turn was stored.
            self._foresight.forget(self._user.owner)
            if not isinstance(error, Stale):
                raise

    def _drafted(self) -> _Draft:
        if self._draft is None:
            self._draft = self._added_to(self._user.change(self._given.state.account))
        return self._draft

    def _added_to(self, change: Change) -> _Draft:
        given, written, account = self._given, self._written, self._given.state.account
        conversation, made, now = written.conversation, written.made, written.now
        if given.anew:
            store.count_model(change, conversation.scope, label(given.asked.request.model))
        name = store.keep_layers(change, given.frozen, given.state.layers_name, now)
        good_until = store.pin_layers(change, conversation, name, given.frozen, account.epoch, given.variant, now)
        if made.turns[-1].messages:
            store.keep_debug_record(
                change, debug_record_of(given.asked, conversation, name, made, written.outcome, given.fingerprinter)
            )
        return _Draft(change, TurnState(account, conversation, written.marks, given.frozen.stored(), name), good_until)
