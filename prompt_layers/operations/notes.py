"""What a turn leaves besides its messages: its debug record, a count of its model, and its frozen layers.

No conversation is the poorer without these, so a usual turn writes them after the reply's last byte.
"""

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale
from prompt_layers.history import Marker
from prompt_layers.immutable import immutable
from prompt_layers.layers.freeze import Frozen
from prompt_layers.operations.recording import Recording
from prompt_layers.operations.trails import Asked, trail_of
from prompt_layers.records import Conversation
from prompt_layers.store import opening as store
from prompt_layers.store.change import Change
from prompt_layers.store.foresight import Foresight
from prompt_layers.store.opening import Opening
from prompt_layers.store.user import UserStore
from prompt_layers.words import label


@immutable
class Given:
    """What the turn was given."""

    opening: Opening
    frozen: Frozen
    variant: str
    marker: Marker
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


class Notes:
    def __init__(self, user: UserStore, foresight: Foresight, given: Given, written: Written) -> None:
        self._user, self._foresight, self._given, self._written = user, foresight, given, written
        self.can_wait = bool(given.opening.layers_name and user.connection.line)
        """New layers cannot: another process may need them as soon as the client has its reply. And without the
        line, this process's next read could overtake the write."""
        self._change: Change | None = None

    def add_to(self, change: Change) -> None:
        given, written, self._change = self._given, self._written, change
        conversation, made, now, epoch = written.conversation, written.made, written.now, given.opening.account.epoch
        if given.anew:
            store.count_model(change, conversation.scope, label(given.asked.request.model))
        self._name = name = store.keep_layers(change, given.frozen, given.opening.layers_name, now)
        self._good_until = store.pin_layers(
            change, self._user, conversation.ref, name, given.frozen, epoch, given.variant, now
        )
        if made.turns[-1].messages:
            store.keep_trail(change, trail_of(given.asked, conversation, name, made, written.outcome, given.marker))

    def draft(self) -> Change:
        """A write of their own."""
        if self._change is None:
            self.add_to(self._user.change(self._given.opening.account))
        assert self._change
        return self._change

    def foresee(self) -> None:
        """For when the turn is stored, and these stand in a change."""
        given, written = self._given, self._written
        opening = Opening(given.opening.account, written.conversation, written.marks, given.frozen.stored(), self._name)
        self._foresight.keep(self._user, opening, given.variant, self._good_until)

    async def write(self) -> None:
        """Raises `StoreUnavailable`."""
        change = self.draft()
        self.foresee()  # the next turn may come before Redis has answered
        try:
            await change.commit(chat=True)
        except Stale:
            # A deletion came after the turn was stored, and would have dropped all of this.
            self._foresight.forget(self._user.owner)
