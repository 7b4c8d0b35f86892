"""What a conversation's next turn would read, kept in this process since its last.

That turn builds its prompt from this while Redis is asked whether it still holds. Nothing leaves before the answer.
"""

import asyncio
from collections.abc import Sequence

from prompt_layers.alarm import Alarm
from prompt_layers.history import HALF, MARK, Probe
from prompt_layers.immutable import changed, immutable
from prompt_layers.records import Owner
from prompt_layers.store import codec
from prompt_layers.store.opening import Opening
from prompt_layers.store.script import Script
from prompt_layers.store.user import UserStore

KEPT_SECONDS = 600
"""A deletion through another process does not reach this one's copies, so they must go soon by themselves."""
_MOST = 1_000
_SCRIPT = Script("unchanged")

_Key = tuple[Owner, str, str, str]
"""Owner, scope, the layers' variant, and the conversation's ref or else the hashes of its end."""


@immutable
class _Kept:
    opening: Opening
    good_until: float
    """When its layers thaw."""
    drop_at: float
    """By the event loop's clock."""


class Foresight:
    def __init__(self, seconds: float = KEPT_SECONDS) -> None:
        self._kept: dict[_Key, _Kept] = {}
        """Oldest first."""
        self._seconds, self._alarm = seconds, Alarm(self._drop_old)

    def keep(self, user: UserStore, opening: Opening, variant: str, good_until: float, *, named: bool) -> None:
        """`opening` is as a write has just left it. `named`: its client gives the conversation's id."""
        if not user.connection.line or not (conversation := opening.conversation):
            return
        end = conversation.ref if named else opening.marks[-HALF:] + opening.marks[-2 * MARK : -MARK][:HALF]
        key, drop_at = (user.owner, conversation.scope, variant, end), asyncio.get_running_loop().time() + self._seconds
        self._kept.pop(key, None)
        self._kept[key] = _Kept(opening, good_until, drop_at)
        if len(self._kept) > _MOST:
            del self._kept[next(iter(self._kept))]
        self._alarm.ring_by(drop_at)

    def take(
        self, user: UserStore, scope: str, ref: str | None, probes: Sequence[Probe], now: float, variant: str
    ) -> Opening | None:
        """In place of `read_opening`. The question that `confirmed` awaits is on its way when this returns."""
        end = ref or (probes[0].exchange + probes[0].before if probes else "")
        kept, line = self._kept.pop((user.owner, scope, variant, end), None), user.connection.line
        if not kept or now >= kept.good_until or not line:
            return None
        account, conversation = kept.opening.account, kept.opening.conversation
        assert conversation
        arguments = (user.keys.conversation(conversation.ref), codec.encode_head(conversation))
        counters = (account.generation, account.epoch, account.revision)
        if not (answer := _SCRIPT.send(line, user.keys.account, (*arguments, *counters))):
            return None

        async def confirmed() -> bool:
            async with user.connection.session(chat=True):
                return bool(await answer())

        return changed(kept.opening, confirmed=confirmed)

    def forget(self, owner: Owner) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if key[0] != owner}

    def _drop_old(self, planned: float) -> None:
        # At most one look a second, however many turns there were.
        self._kept = {key: kept for key, kept in self._kept.items() if kept.drop_at > planned + 1}
        if self._kept:
            self._alarm.ring_by(next(iter(self._kept.values())).drop_at)
