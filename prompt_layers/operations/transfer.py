"""Memstrata's own export, and restoring it. The classes here are the file's format."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.errors import FactRefused, Forbidden, Invalid
from prompt_layers.history import Marker
from prompt_layers.memory import privacy
from prompt_layers.memory.ledger import Ledger, Saved, draft
from prompt_layers.memory.tombstones import Tombstones
from prompt_layers.operations.conversations import Posted, PostedMessage, Stored, put_conversation
from prompt_layers.operations.core import Core, retrying
from prompt_layers.operations.facts import revise
from prompt_layers.operations.settings import change_settings
from prompt_layers.records import (
    Account,
    Citation,
    Confidence,
    Conversation,
    Fact,
    FactKind,
    Insight,
    Origin,
    Progress,
    Role,
    Snippet,
    Source,
    Summary,
    Switches,
    Turn,
)
from prompt_layers.store.keys import conversation_ref

VERSION = 1

T = TypeVar("T")
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.ID_CHARS)]
Text = Annotated[str, msgspec.Meta(max_length=4 * limits.FACT_CHARS)]


class _Fact(msgspec.Struct):
    id: Id
    text: Text
    created_at: datetime
    confirmed_at: datetime
    kind: FactKind = "fact"
    source: Source = "user"
    key: Id | None = None
    scope: Id | None = None
    superseded_by: Id | None = None
    origins: tuple[Origin, ...] = ()
    expires_at: datetime | None = None
    superseded_at: datetime | None = None


class _Insight(msgspec.Struct):
    id: Id
    text: Text
    confidence: Confidence
    first_seen: datetime
    last_seen: datetime
    ongoing: bool
    sources: tuple[Citation, ...]
    scope: Id | None = None


class _Message(msgspec.Struct, omit_defaults=True):
    role: Role
    content: str
    id: Id | None = None
    created_at: datetime | None = None
    teaches: bool = True
    obeyed: bool = False
    infers: bool = True
    timezone: Id | None = None


class _Snippet(msgspec.Struct):
    message_id: Id
    text: Text
    said_at: datetime
    key: Id | None = None


class _Summary(msgspec.Struct):
    title: Text
    snippets: Annotated[list[_Snippet], msgspec.Meta(max_length=100)] = []
    by_model: bool = False


class _Conversation(msgspec.Struct):
    id: Id
    created_at: datetime
    messages: list[_Message]
    updated_at: datetime | None = None
    scope: Id | None = None
    title: str | None = None
    summary: _Summary | None = None
    archived: bool = False
    """Some of its messages were dropped for age, so the summary cannot be made again."""


class _Header(msgspec.Struct):
    format: Literal["memstrata"]
    version: int


class _Profile(_Header):
    """All but `conversations`, which comes last so that it can be streamed."""

    app: str = ""
    user: str = ""
    name: Id | None = None
    email: Id | None = None
    created_at: datetime | None = None
    settings: Switches | None = None
    facts: list[_Fact] = []
    insights: list[_Insight] = []
    dismissed: list[Citation] = []
    """The messages of deleted insights."""


def _written(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _read(time: datetime) -> float:
    return max((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp(), 0)


def _converted(record: Any, into: type[T], **overrides: Any) -> T:
    """Between a record and its twin in the file, which differ in how they spell times and "no scope"."""
    to_file = issubclass(into, msgspec.Struct)
    names: tuple[str, ...] = getattr(into if to_file else record, "__struct_fields__")  # noqa: B009
    values = {name: getattr(record, name) for name in names if name not in overrides}
    for name, value in values.items():
        if name == "scope":
            values[name] = value or (None if to_file else "")
        elif name.endswith(("_at", "_seen")) and value is not None:
            values[name] = _written(value) if to_file else _read(value)
    return into(**values, **overrides)


async def export_user(core: Core, caller: Caller) -> AsyncIterator[bytes]:
    """One JSON object, in pieces. Errors of access and of the store come before the first."""
    caller.require_whole_user("export")
    user = core.store.user(caller.owner)
    account = await user.account()
    profile = _Profile(
        "memstrata",
        VERSION,
        caller.owner.app,
        caller.owner.user,
        account.name,
        account.email,
        None if account.created_at is None else _written(account.created_at),
        account.switches,
        [_converted(fact, _Fact) for fact in await user.facts()],
        [_converted(insight, _Insight) for insight in sorted(await user.insights(), key=lambda each: each.id)],
        sorted(await user.dismissed(), key=lambda each: (each.conversation_id, each.message_id)),
    )
    conversations = sorted(await user.all_conversations(), key=lambda each: (each.created_at, each.ref))
    yield msgspec.json.encode(profile)[:-1] + b',"conversations":['
    separator = b"\n"
    async for conversation, turns, _ in user.contents(conversations):
        yield separator + msgspec.json.encode(_exported(conversation, turns))
        separator = b",\n"
    yield b"\n]}\n"


def _exported(conversation: Conversation, turns: list[Turn]) -> _Conversation:
    messages = [
        _Message(each.role, each.text, each.id, _written(each.created_at), t.teaches, t.obeyed, t.infers, t.timezone)
        for t in turns
        for each in t.messages
    ]
    known = conversation.summary
    summary = known and _Summary(known.title, [_converted(each, _Snippet) for each in known.snippets], known.by_model)
    return _converted(
        conversation, _Conversation, messages=messages, summary=summary, archived=conversation.archived > 0
    )


def _parsed(document: object, into: type[T]) -> T:
    try:
        return msgspec.convert(document, into, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"This is not a whole Memstrata export: {error}") from None


async def restore_profile(core: Core, caller: Caller, document: Mapping[str, object], *, settings: bool = True) -> int:
    """Everything of an export but its conversations. Returns how many facts came in.

    The file is not trusted: its facts pass the same rules as any, and earlier deletions apply.
    """
    caller.require_whole_user("restore an export")
    if (version := _parsed(document, _Header).version) > VERSION:
        raise Invalid(f"The export has format {version}, and this release reads format {VERSION}. Upgrade Memstrata.")
    profile = _parsed(document, _Profile)
    user = core.store.user(caller.owner)
    held = {fact.id for fact in await user.facts()}
    if not caller.trusted and any(fact.source == "system" and fact.id not in held for fact in profile.facts):
        raise Forbidden("The export holds system facts, which only the admin's or an app's key may import.")
    if settings and profile.settings and profile.settings != (await user.account()).switches:
        await change_settings(core, caller, asdict(profile.settings))
    marker = Marker(core.store.secret)

    def edit(ledger: Ledger, account: Account) -> int:
        facts = sorted((_converted(each, Fact) for each in profile.facts), key=lambda fact: fact.confirmed_at)
        return sum(_restore_fact(ledger, account, marker, fact) for fact in facts[-2 * limits.ACTIVE_FACTS :])

    async def restore_rest() -> None:
        account = await user.account()
        change, dismissed = user.change(account), await user.dismissed()
        change.register(_read(profile.created_at) if profile.created_at else None)
        change.introduce(account.name or profile.name, account.email or profile.email)
        change.dismiss(profile.dismissed)
        for insight in (_converted(each, Insight) for each in profile.insights[:100]):
            text = _screened(insight.text, account, Tombstones.in_scope(marker, account.tombstones, insight.scope))
            refs = list({conversation_ref(insight.scope, source.conversation_id) for source in insight.sources})
            if text and dismissed.isdisjoint(insight.sources) and not (refs and await user.buried(refs, insight.scope)):
                change.put_insights([replace(insight, text=text)])
        await change.commit()

    count = await revise(core, caller, edit, anew=False)
    await retrying(restore_rest)
    return count


def _restore_fact(ledger: Ledger, account: Account, marker: Marker, fact: Fact) -> bool:
    tombstones = Tombstones.in_scope(marker, account.tombstones, fact.scope)
    if fact.id in ledger.facts or tombstones.after(fact.confirmed_at).covers_fact(fact.text):
        return False
    origins = tuple(
        replace(origin, quote=_screened((origin.quote or "")[: limits.FACT_CHARS], account, tombstones))
        for origin in fact.origins[: limits.FACT_ORIGINS]
    )
    try:
        lax = account.switches.allow_sensitive
        new = draft(fact.text, source=fact.source, scope="", origin=Origin(), said_at=None, allow_sensitive=lax).fact
        fact = replace(fact, text=new.text, origins=origins)
        if fact.status(ledger.now) != "active":
            ledger.file(fact)
            return True
        result = ledger.propose(fact, replace=True, keep_refused=True)
    except FactRefused:
        return False
    return isinstance(result, Saved) and not result.repeated


def _screened(text: str, account: Account, tombstones: Tombstones) -> str | None:
    if not text or tombstones.found_in(text):
        return None
    return privacy.screen_passage(text, allow_sensitive=account.switches.allow_sensitive)


async def restore_conversation(core: Core, caller: Caller, document: object) -> Stored:
    """One entry of an export's `conversations`, into its own scope."""
    caller.require_whole_user("restore an export")
    given = _parsed(document, _Conversation)
    caller = replace(caller, scope=given.scope or "")
    messages = [
        PostedMessage(
            each.role,
            each.content,
            each.id,
            _read(each.created_at) if each.created_at else None,
            Turn((), each.teaches, each.obeyed, each.infers, each.timezone),
        )
        for each in given.messages
    ]
    if given.archived:
        return await retrying(lambda: _restore_archived(core, caller, given, messages))
    if not messages:
        began = _read(given.created_at)
        return Stored(Conversation("", given.id, caller.scope, began, began), "deleted")
    return await put_conversation(
        core, caller, Posted(messages, given.id, given.title, _read(given.created_at)), restoring=True
    )


async def _restore_archived(core: Core, caller: Caller, given: _Conversation, messages: list[PostedMessage]) -> Stored:
    """One empty turn stands for those that were archived, and the summary for their text."""
    user, ref = core.store.user(caller.owner), conversation_ref(caller.scope, check_id("conversation", given.id))
    account, began = await user.account(), _read(given.created_at)
    marker = Marker(core.store.secret)
    known = await user.conversation(ref)
    blank = Conversation(ref, given.id, caller.scope, began, _read(given.updated_at or given.created_at))
    if known or await user.buried([ref], caller.scope):
        return Stored(known or blank, "unchanged" if known else "deleted")
    tombstones = Tombstones.in_scope(marker, account.tombstones, caller.scope)
    source = given.summary or _Summary("")
    snippets = [
        _converted(each, Snippet, text=text)
        for each in source.snippets
        if (text := _screened(each.text, account, tombstones))
    ]
    title = _screened((given.title or "")[: limits.TITLE_CHARS], account, tombstones)
    change = user.change(account)
    stored = change.splice(replace(blank, title=title), 0, [Turn(())], marker.mark_of(marker.hash(ref), ()))
    await change.commit()
    change = user.change(account)
    change.set_summary(
        stored, Summary(_screened(source.title, account, tombstones) or "", tuple(snippets), source.by_model)
    )
    change.set_progress(stored, Progress(1, 1, 1, edits=stored.edits + 1))
    stored = change.rewrite(replace(stored, archived=1), {}, bury=False)
    await change.commit()
    if messages:
        stored = (await put_conversation(core, caller, Posted(messages, given.id), restoring=True, skip=1)).conversation
    return Stored(stored, "created", len(messages))
