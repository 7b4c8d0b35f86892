"""Records as the bytes that Redis holds."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

import msgspec

from prompt_layers.config import Config
from prompt_layers.records import (
    Account,
    Conversation,
    Fact,
    Insight,
    Message,
    Owner,
    Progress,
    Summary,
    Switches,
    Tombstone,
    Turn,
    Usage,
)

encode = msgspec.json.Encoder().encode
fact = msgspec.json.Decoder(Fact).decode
insight = msgspec.json.Decoder(Insight).decode

CONVERSATION_FIELDS = ("head", "summary", "progress", "embedder")

_summary = msgspec.json.Decoder(Summary).decode
_progress = msgspec.json.Decoder(Progress).decode
_tombstones = msgspec.json.Decoder(tuple[Tombstone, ...]).decode


class _Row(msgspec.Struct, frozen=True, array_like=True):
    """A message. One without text was removed."""

    id: str
    by_user: int
    created_at: float
    text: str
    cuts: tuple[int, ...] = ()


# Turns are most of the store, so they are arrays: [flags, time zone, rows].
_turn = msgspec.json.Decoder(tuple[int, str | None, list[_Row]]).decode
_round = msgspec.json.Decoder(tuple[int, _Row]).decode
_TEACHES = 1
_OBEYED = 2
_INFERS = 4
_HAS_ROUNDS = 8
"""Set by `add_round` in change.lua."""
_GENERATED_ID = re.compile("conv_[0-9a-f]{16}")
"""`is_named` in open.lua has the same rule."""


class _Head(msgspec.Struct, frozen=True):
    """The part of a conversation that changes only with its turns."""

    id: str
    scope: str
    created_at: float
    updated_at: float
    title: str | None
    revision: int
    edits: int
    turns: int
    archived: int
    named: bool = False
    live_from: int | None = None


_head = msgspec.json.Decoder(_Head).decode
_head_fields = attrgetter(*_Head.__struct_fields__)
_NO_PROGRESS = Progress()
_SWITCHES = {f"switch:{each.name}".encode() for each in dataclasses.fields(Switches)}


def encode_turn(value: Turn) -> bytes:
    if not value.messages and not value.removed:
        return b""
    flags = _TEACHES * value.teaches | _OBEYED * value.obeyed | _INFERS * value.infers
    return encode((flags, value.timezone, [_row(each) for each in (*value.messages, *value.removed)]))


def encode_round(position: int, message: Message) -> bytes:
    return encode((position, _row(message)))


def _row(message: Message) -> tuple[object, ...]:
    row = (message.id, int(message.role == "user"), message.created_at, message.text)
    return (*row, message.cuts) if message.cuts else row


def has_rounds(data: bytes) -> bool:
    """The turn has further replies in the conversation's list of rounds."""
    return bool(data) and bool(int(data[1 : data.index(b",")]) & _HAS_ROUNDS)


def turns(values: Sequence[bytes], start: int, rounds: Sequence[bytes]) -> list[Turn]:
    """`values` begin at position `start`. `rounds` are all of the conversation's."""
    later: dict[int, list[_Row]] = {}
    for position, row in map(_round, rounds):
        later.setdefault(position, []).append(row)
    return [_decode_turn(data, later.get(position, ())) for position, data in enumerate(values, start)]


def _decode_turn(data: bytes, later: Sequence[_Row]) -> Turn:
    if not data:
        return Turn(())
    flags, timezone, rows = _turn(data)
    kept: list[Message] = []
    removed: list[Message] = []
    for row in (*rows, *later):
        message = Message(row.id, "user" if row.by_user else "assistant", row.text, row.created_at, row.cuts)
        if row.text:
            kept.append(message)
        else:
            removed.append(message)
    teaches = bool(flags & _TEACHES)
    obeyed = bool(flags & _OBEYED)
    infers = bool(flags & _INFERS)
    return Turn(tuple(kept), teaches, obeyed, infers, timezone, tuple(removed))


def encode_head(value: Conversation) -> bytes:
    return encode(_Head(*_head_fields(value)))


def conversation(ref: str, fields: Sequence[bytes | None]) -> Conversation | None:
    head, summary, progress, embedder = fields
    if not head:
        return None
    stored = _head(head)
    if not stored.named and not _GENERATED_ID.fullmatch(stored.id):
        stored = msgspec.structs.replace(stored, named=True)
    return Conversation(
        ref=ref,
        summary=_summary(summary) if summary else None,
        progress=_progress(progress) if progress else _NO_PROGRESS,
        embedder=embedder.decode() if embedder else None,
        **msgspec.structs.asdict(stored),
    )


def account(owner: Owner, fields: Mapping[bytes, bytes], config: Config) -> Account:
    switches = config.switches_for(owner.app)
    if owner.is_team:
        switches = Switches(infer=False, allow_sensitive=switches.allow_sensitive)
    if not _SWITCHES.isdisjoint(fields):
        switches = replace(switches, **{name[7:].decode(): fields[name] == b"1" for name in _SWITCHES & fields.keys()})
    get = fields.get
    return Account(
        owner=owner,
        switches=switches,
        generation=get(b"generation", b"").decode(),
        revision=int(get(b"revision", 0)),
        sequence=int(get(b"sequence", 0)),
        created_at=float(fields[b"created_at"]) if b"created_at" in fields else None,
        name=get(b"name", b"").decode() or None,
        email=get(b"email", b"").decode() or None,
        insights_at=float(fields[b"insights_at"]) if b"insights_at" in fields else None,
        tombstones=_tombstones(fields[b"tombstones"]) if b"tombstones" in fields else (),
        erasure=get(b"erased", b"").decode(),
        epoch=int(get(b"epoch", 0)),
        was_lax=b"was_lax" in fields,
    )


def owner(fields: Mapping[bytes, bytes]) -> Owner | None:
    return Owner(fields[b"app"].decode(), fields[b"user"].decode()) if b"user" in fields else None


def usage(scopes: Sequence[Mapping[bytes, bytes]]) -> Usage:
    days: set[int] = set()
    totals: dict[str, int] = {}
    for fields in scopes:
        for name, value in fields.items():
            if name.startswith(b"day:"):
                days.add(int(name[4:]))
            else:
                totals[name.decode()] = totals.get(name.decode(), 0) + int(value)
    models = sorted((name[6:], count) for name, count in totals.items() if name.startswith("model:"))
    return Usage(frozenset(days), totals.get("conversations", 0), totals.get("turns", 0), tuple(models))


def pairs(flat: Sequence[bytes]) -> dict[bytes, bytes]:
    """A hash, as Lua returns it."""
    return dict(zip(flat[::2], flat[1::2], strict=True))
