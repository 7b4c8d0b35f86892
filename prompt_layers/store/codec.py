"""Records as the bytes that Redis holds."""

import dataclasses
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

# Turns are most of the store, so they are arrays: [flags, time zone, [[id, is the user's, time, text], ...]].
_turn = msgspec.json.Decoder(tuple[int, str | None, list[tuple[str, int, float, str]]]).decode
_TEACHES, _OBEYED, _INFERS = 1, 2, 4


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


_head = msgspec.json.Decoder(_Head).decode
_head_fields = attrgetter(*_Head.__struct_fields__)
_NO_PROGRESS = Progress()
_SWITCHES = {f"switch:{each.name}".encode() for each in dataclasses.fields(Switches)}


def encode_turn(value: Turn) -> bytes:
    if not value.messages:
        return b""
    flags = _TEACHES * value.teaches | _OBEYED * value.obeyed | _INFERS * value.infers
    messages = [(each.id, int(each.role == "user"), each.created_at, each.text) for each in value.messages]
    return encode((flags, value.timezone, messages))


def turn(data: bytes) -> Turn:
    if not data:
        return Turn(())
    flags, timezone, rows = _turn(data)
    messages = tuple(Message(name, "user" if by_user else "assistant", text, at) for name, by_user, at, text in rows)
    return Turn(messages, bool(flags & _TEACHES), bool(flags & _OBEYED), bool(flags & _INFERS), timezone)


def encode_head(value: Conversation) -> bytes:
    return encode(_Head(*_head_fields(value)))


def conversation(ref: str, fields: Sequence[bytes | None]) -> Conversation | None:
    head, summary, progress, embedder = fields
    if not head:
        return None
    return Conversation(
        ref=ref,
        summary=_summary(summary) if summary else None,
        progress=_progress(progress) if progress else _NO_PROGRESS,
        embedder=embedder.decode() if embedder else None,
        **msgspec.structs.asdict(_head(head)),
    )


def account(owner: Owner, fields: Mapping[bytes, bytes], config: Config) -> Account:
    switches = config.switches_for(owner.app)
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
        erased=b"erased" in fields,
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
