"""What a conversation's next turn would read, kept in this process since its last.

That turn builds its prompt from this while Redis is asked whether it still holds. Nothing leaves before the answer.
"""

import asyncio

from prompt_layers.alarm import Alarm
from prompt_layers.fingerprints import HALF, MARK
from prompt_layers.immutable import changed, immutable
from prompt_layers.matching.history import Probe
from prompt_layers.records import Owner
from prompt_layers.store import codec, keys
from prompt_layers.store.script import Script
from prompt_layers.store.turn_state import TurnState
from prompt_layers.store.user import UserStore

KEPT_SECONDS = 600
"""A deletion through another process does not reach this one's copies, so they must go soon by themselves."""
_MOST = 1_000
_MOST_TURNS, _MOST_TOMBSTONES = 1_000, 50
"""So that a copy takes some tens of kilobytes at most."""
_SCRIPT = Script("unchanged")

_Key = tuple[Owner, str, str, str]
"""Owner, scope, the layers' variant, and the hashes of the last exchange and of the user's words before it."""


@immutable
class _Kept:
    state: TurnState
    good_until: float
    """When its layers thaw."""
    drop_at: float
    """By the event loop's clock."""


class Foresight:
    def __init__(self, seconds: float = KEPT_SECONDS) -> None:
        self._kept: dict[_Key, _Kept] = {}
        """Oldest first."""
        self._seconds, self._alarm = seconds, Alarm(self._drop_old)

    def keep(self, user: UserStore, state: TurnState, variant: str, good_until: float) -> None:
        """`opening` is as a write has just left it."""
        conversation, marks = state.conversation, state.marks
        assert conversation
        large = conversation.turns > _MOST_TURNS or len(state.account.tombstones) > _MOST_TOMBSTONES
        if large or not user.connection.line:
            return
        key = user.owner, conversation.scope, variant, marks[-HALF:] + marks[-2 * MARK : -MARK][:HALF]
        drop_at = asyncio.get_running_loop().time() + self._seconds
        self._kept.pop(key, None)
        self._kept[key] = _Kept(state, good_until, drop_at)
        if len(self._kept) > _MOST:
            del self._kept[next(iter(self._kept))]
        self._alarm.ring_by(drop_at)

    def take(
        self, user: UserStore, scope: str, ref: str | None, end: Probe, now: float, variant: str
    ) -> TurnState | None:
        """In place of `read_opening`. The question that `confirmed` awaits is on its way when this returns."""
        kept = self._kept.pop((user.owner, scope, variant, end.exchange + end.before), None)
        if not kept or now >= kept.good_until or not (line := user.connection.line):
            return None
        account, conversation, layers = kept.state.account, kept.state.conversation, kept.state.layers_name
        assert conversation and layers
        if (ref != conversation.ref) if ref else conversation.named:
            return None
        known_by = "" if ref else end.exchange + keys.scope_tag(scope)
        arguments = (user.keys.prefix, conversation.ref, codec.encode_head(conversation), layers, known_by)
        fields = (account.generation, account.epoch, account.revision, account.name or "", account.email or "")
        if not (answer := _SCRIPT.send(line, user.keys.account, (*arguments, *fields))):
            return None

        async def confirmed() -> bool:
            async with user.connection.session(chat=True):
                return bool(await answer())

        return changed(kept.state, confirmed=confirmed)

    def forget(self, owner: Owner) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if key[0] != owner}

    def close(self) -> None:
        self._kept.clear()
        self._alarm.stop()

    def _drop_old(self, planned: float) -> None:
        # At most one look a second, however many turns there were.
        self._kept = {key: kept for key, kept in self._kept.items() if kept.drop_at > planned + 1}
        if self._kept:
            self._alarm.ring_by(next(iter(self._kept.values())).drop_at)
