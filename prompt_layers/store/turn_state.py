"""The store's side of a chat turn: one read before it, and what is written of it besides its messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from prompt_layers import limits
from prompt_layers.debug_record import DebugRecord
from prompt_layers.matching.history import Probe
from prompt_layers.prompt import recent_conversations
from prompt_layers.prompt.freeze import Frozen
from prompt_layers.prompt.layer import Material
from prompt_layers.records import Account, Conversation, PendingOffers
from prompt_layers.store import codec, keys
from prompt_layers.store.change import Change
from prompt_layers.store.script import Argument, Script
from prompt_layers.store.teams import TeamStore, Versions, stamp_of
from prompt_layers.store.user import UserStore

_SCRIPT = Script("open")
_SILENCE_SECONDS = 3_600
_NO_VARIANT = ""
"""No layers were frozen under it, so the script gives their material."""
_frozen = msgspec.json.Decoder(Frozen).decode
_offers = msgspec.json.Decoder(PendingOffers).decode
_debug_record = msgspec.json.Decoder(DebugRecord).decode


@dataclass(frozen=True, slots=True)
class TurnState:
    account: Account
    conversation: Conversation | None
    marks: str
    layers: Frozen | Material
    layers_name: str | None
    """Set if the layers are frozen ones."""
    alone: bool = True
    """No other conversation fits the request as well."""
    teams: Versions = ()


async def read_turn_state(
    user: UserStore, scope: str, ref: str | None, probes: Sequence[Probe], now: float, variant: str
) -> TurnState:
    """One trip, and in an app with teams a second, for their versions."""
    state, has_teams = await _read_own(user, scope, ref, probes, now, variant)
    teams = await TeamStore(user.connection, user.owner.app).seen_by(user.owner.user, chat=True) if has_teams else ()
    if isinstance(state.layers, Frozen) and state.layers.teams_stamp != stamp_of(teams):
        state, _ = await _read_own(user, scope, ref, probes, now, _NO_VARIANT)
    return replace(state, teams=teams) if teams else state


async def read_material(user: UserStore, scope: str, ref: str, now: float) -> Material:
    """Whether or not layers are frozen, and with all the candidates for the recent conversations."""
    state, _ = await _read_own(user, scope, ref, (), now, _NO_VARIANT, all_candidates=True)
    assert isinstance(state.layers, Material)
    return state.layers


async def _read_own(
    user: UserStore,
    scope: str,
    ref: str | None,
    probes: Sequence[Probe],
    now: float,
    variant: str,
    *,
    all_candidates: bool = False,
) -> tuple[TurnState, bool]:
    """Also says whether the app has teams."""
    arguments: list[Argument] = [user.keys.prefix, keys.scope_tag(scope), ref or "", now, variant]
    candidates = recent_conversations.CANDIDATES_A_PLACE * user.config.recent_items
    arguments.append(candidates)
    arguments.append(keys.app_tag(user.owner.app))
    for probe in probes:
        arguments += (probe.exchange, probe.before, probe.after, int(probe.strict))
    async with user.connection.session(chat=True) as redis:
        answer = await _SCRIPT(redis, user.keys.account, arguments)
    account, found, alone, head, marks, name, layers, has_teams = answer
    state = TurnState(
        codec.account(user.owner, codec.pairs(account), user.config),
        codec.conversation(found.decode(), (head, None, None, None)),
        marks.decode() if marks else "",
        _frozen(layers) if name else _material(candidates if all_candidates else user.config.recent_items, *layers),
        name.decode() if name else None,
        bool(alone),
    )
    return state, bool(has_teams)


def _material(
    recent: int, facts: list[bytes], insights: list[bytes], others: list[list[bytes]], usage: list[list[bytes]]
) -> Material:
    conversations = (codec.conversation(ref.decode(), (head, summary, None, None)) for ref, head, summary in others)
    return Material(
        sorted(map(codec.fact, facts), key=lambda fact: (fact.created_at, fact.id)),
        [codec.insight(each) for each in insights],
        recent_conversations.chosen([each for each in conversations if each], recent),
        codec.usage([codec.pairs(each) for each in usage]),
    )


def keep_layers(change: Change, frozen: Frozen, name: str | None, now: float) -> str:
    """Stores new layers, or renews those of that name. Returns their name."""
    data = b"" if name else codec.encode(frozen.stored())
    name = name or keys.digest(16, data.decode())
    change.step("keep_layers", name, data, now, limits.DEBUG_RECORDS)
    return name


def pin_layers(
    change: Change, conversation: Conversation, name: str, frozen: Frozen, epoch: int, variant: str, now: float
) -> None:
    """The conversation reuses these layers until they expire, or it has been silent for an hour."""
    good_until = min(now + _SILENCE_SECONDS, frozen.expires_at or float("inf"))
    change.step("pin", conversation.ref, conversation.revision, f"{name} {epoch} {good_until} {variant}")


def count_model(change: Change, scope: str, model: str) -> None:
    change.step("used_model", keys.scope_tag(scope), model)


def keep_debug_record(change: Change, record: DebugRecord) -> None:
    change.step("debug", codec.encode(record), limits.DEBUG_RECORDS)


async def read_offers(user: UserStore) -> dict[str, PendingOffers]:
    """By the ref of their conversation."""
    async with user.connection.session(chat=True) as redis:
        return {ref.decode(): _offers(data) for ref, data in (await redis.hgetall(user.keys.named("offers"))).items()}


async def read_debug_records(user: UserStore) -> list[DebugRecord]:
    """Newest first."""
    async with user.connection.session() as redis:
        return [_debug_record(each) for each in await redis.lrange(user.keys.named("debug"), 0, -1)]


async def read_layers(user: UserStore, name: str) -> Frozen | None:
    async with user.connection.session() as redis:
        data = await redis.hget(user.keys.named("layers"), name)
    return _frozen(data) if data else None
