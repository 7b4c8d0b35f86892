"""Reading Memstrata's own export back in.

Its text comes back as it was: nothing is screened, dated or obeyed again. Only secrets, which no real export holds,
are kept out.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid
from prompt_layers.facts import cuts
from prompt_layers.fingerprints import HALF, Fingerprinter
from prompt_layers.language.masking import mask
from prompt_layers.matching.overlap import MarkedTurn, exchange_of
from prompt_layers.operations.account.export_format import (
    VERSION,
    ExportedConversation,
    ExportedFact,
    ExportedMessage,
    ExportedProfile,
    ExportedSummary,
    Header,
    converted,
    parsed,
    to_seconds,
)
from prompt_layers.operations.account.profile_writing import AddedProfile, Profile, add_profile
from prompt_layers.operations.conversations.histories import History, Stored, add_history
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS, message_id
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Conversation, Fact, Insight, Message, Progress, Snippet, Summary, Switches, Turn
from prompt_layers.store.keys import conversation_ref

_ALTERED = "a secret was masked, or the text cut to the limit"
_MESSAGE_CHARS = 2 * limits.MESSAGE_CHARS
"""Placeholders can make a stored message longer than the limit."""


async def restore_profile(
    context: MemoryContext, caller: Caller, document: Mapping[str, object], guard: ImportGuard | None = None
) -> AddedProfile:
    """Everything of an export but its conversations. What has no scope goes into the caller's."""
    caller.require_whole_user("restore an export")
    if (version := parsed(document, Header).version) > VERSION:
        raise Invalid(f"The export has format {version}, and this release reads format {VERSION}. Upgrade Memstrata.")
    guard = guard or await ImportGuard.start(context, caller.owner)
    given = await asyncio.to_thread(parsed, document, ExportedProfile)
    profile = await asyncio.to_thread(_profile, given, caller.scope)
    switched, left_off = await _restore_switches(guard, given.settings) if given.settings else ({}, [])
    added = await add_profile(context, caller, guard, profile)
    added.skipped.update(("setting", f"{name} is off here, and stays off") for name in left_off)
    return replace(added, switched=switched)


async def _restore_switches(guard: ImportGuard, exported: Switches) -> tuple[dict[str, bool], list[str]]:
    """Returns those that changed and those that stay off. One goes on only for a new user who has not set it."""
    user = guard.user

    async def attempt() -> tuple[dict[str, bool], list[str]]:
        account = await guard.account()
        current = asdict(account.switches)
        differing = {name: value for name, value in asdict(exported).items() if value != current[name]}
        if not differing:
            return {}, []
        # An erasure by the user's own key leaves the system facts.
        is_fresh = not await user.conversation_count() and all(fact.source == "system" for fact in await user.facts())
        chosen = await user.chosen_switches()
        left_off = [name for name, value in differing.items() if value and (name in chosen or not is_fresh)]
        if switches := {name: value for name, value in differing.items() if name not in left_off}:
            change = user.change(account)
            if switches.get("chat_history") is False:
                change.deletes()
            change.set_switches(switches)
            await change.commit()
        return switches, left_off

    return await retrying(attempt)


def _profile(given: ExportedProfile, scope: str) -> Profile:
    return Profile(
        [restored_fact(each, scope) for each in given.facts],
        [converted(each, Insight, scope=each.scope or scope, text=mask(each.text)) for each in given.insights],
        given.dismissed,
        given.name,
        given.email,
        to_seconds(given.created_at) if given.created_at else None,
        from_file=True,
    )


def restored_fact(given: ExportedFact, scope: str) -> Fact:
    origins = tuple(
        replace(origin, quote=origin.quote and mask(origin.quote[: 2 * limits.FACT_CHARS]))
        for origin in given.origins[: limits.FACT_ORIGINS]
    )
    return converted(given, Fact, scope=given.scope or scope, origins=origins)


async def restore_conversation(
    context: MemoryContext, caller: Caller, document: object, guard: ImportGuard | None = None
) -> Stored:
    """One entry of an export's `conversations`. If it has no scope, it goes into the caller's."""
    caller.require_whole_user("restore an export")
    guard = guard or await ImportGuard.start(context, caller.owner)
    given = parsed(document, ExportedConversation)
    fingerprinter = Fingerprinter(context.store.secret)
    if sum(len(each.content) + 50 for each in given.messages) > THREAD_CHARS:
        history = await asyncio.to_thread(_history, fingerprinter, given, caller.scope)
    else:
        history = _history(fingerprinter, given, caller.scope)
    stored = await add_history(context, guard, history)
    if not stored.added:
        return stored
    texts = {message.text for each in history.turns for message in each.turn.messages}
    altered = sum(bool(each.content.strip()) and each.content not in texts for each in given.messages)
    return replace(stored, skipped=stored.skipped + Counter({_ALTERED: altered}))


def _history(fingerprinter: Fingerprinter, given: ExportedConversation, chosen_scope: str) -> History:
    scope = given.scope or chosen_scope
    ref = conversation_ref(scope, given.id)
    began = to_seconds(given.created_at)
    groups: list[list[ExportedMessage]] = []
    for message in given.messages:
        if message.content.strip() or message.cuts:
            if message.role == "user" or message.starts_turn or not groups:
                groups.append([])
            groups[-1].append(message)
    turns = [_turn(fingerprinter, ref, position, group, began) for position, group in enumerate(groups)]
    times = [each.said_at for each in turns if each.said_at is not None]
    updated_at = to_seconds(given.updated_at) if given.updated_at else max([began, *times])
    if given.archived or not turns:
        # One empty turn stands for those that were archived, and the summary for their text.
        turns.insert(0, MarkedTurn(Turn(()), fingerprinter.mark_of(fingerprinter.hash(ref), ())))
    archived = int(given.archived)
    done = given.progress
    conversation = Conversation(
        ref,
        given.id,
        scope,
        began,
        updated_at,
        title=given.title and mask(given.title[: 2 * limits.TITLE_CHARS]),
        summary=_summary(given.summary) if given.summary else None,
        edits=int(done.edited),
        progress=Progress(
            summarised=archived + done.summarised,
            extracted=archived + done.extracted,
            modelled=archived + done.modelled,
            analysed=archived + done.analysed,
            role_from=None if done.role_from is None else archived + done.role_from,
            off_record_from=None if done.off_record_from is None else archived + done.off_record_from,
        ),
        archived=archived,
        named=given.named,
    )
    return History(conversation, turns, "export")


def _summary(given: ExportedSummary) -> Summary:
    snippets = tuple(converted(each, Snippet, text=mask(each.text)) for each in given.snippets)
    return Summary(mask(given.title), snippets, given.by_model, mask(given.text))


def _turn(
    fingerprinter: Fingerprinter, ref: str, position: int, group: Sequence[ExportedMessage], began: float
) -> MarkedTurn:
    first = group[0]
    messages = []
    for part, each in enumerate(group):
        text = mask(each.content[:_MESSAGE_CHARS]) if each.content.strip() else ""
        offsets = tuple(dict.fromkeys(min(at, len(text)) for at in each.cuts))
        said_at = to_seconds(each.created_at) if each.created_at else began
        name = each.id or message_id(ref, position, part, fingerprinter.hash(text))
        messages.append(Message(name, each.role, text, said_at, offsets))
    kept = tuple(each for each in messages if each.text)
    removed = tuple(each for each in messages if not each.text)
    turn = Turn(kept, first.teaches, first.obeyed, first.infers, first.timezone, removed)
    mark = (
        fingerprinter.mark(exchange_of(turn))
        if kept
        else fingerprinter.mark_of(fingerprinter.hash(ref + messages[0].id), ())
    )
    if first.open:
        mark = fingerprinter.mark_of(mark[:HALF], ())
    is_dated = any(each.created_at for each in group)
    last_at = max(each.created_at for each in cuts.all_messages(turn))
    return MarkedTurn(turn, mark, last_at if is_dated else None, has_id=first.id is not None)
