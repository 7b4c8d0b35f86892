"""Carrying out "remember" and "forget" in a chat, and saying what really happened."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused, Forbidden, Invalid, NotFound, Stale, StoreUnavailable
from prompt_layers.facts import targets
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.effects import Effect
from prompt_layers.language import privacy
from prompt_layers.language.intent import Command, Forget, Remember, Unsaved
from prompt_layers.language.words import shorten
from prompt_layers.operations.facts import listing
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import draft_fact, save_fact
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.forgetting.deletion import Report
from prompt_layers.operations.forgetting.meant import facts_meant
from prompt_layers.operations.teams import sharing
from prompt_layers.prompt.user_memory import switched_off
from prompt_layers.records import Offer, Origin

UNAVAILABLE = "Memory cannot be changed right now. The user may try again later."
_FACTS_SHOWN = 10
_ITEM_CHARS = 80

NoticeKind = Literal[
    "saved", "known", "outranked", "contradicts", "refused", "offer_to_save", "shared", "offer_to_share",
    "forgotten", "retired", "offer_to_forget", "unmatched", "unclear", "protected", "unconfirmed",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Notice:
    """templates/layers/notice.j2 puts it into words."""

    kind: NoticeKind
    text: str = ""
    other: str = ""
    detail: str = ""
    offer: Offer | None = None
    effect: Effect | None = field(default=None, compare=False)
    """In a dry run, what would have changed."""


def tell(context: MemoryContext, notices: Sequence[Notice]) -> str:
    return context.templates.render("layers/notice", notices=notices)


def decline(command: Command, why: str) -> Notice:
    if isinstance(command, Forget):
        return Notice("protected", detail=why)
    return Notice("refused", shorten(command.text, _ITEM_CHARS), detail=why)


async def apply_all(
    context: MemoryContext,
    caller: Caller,
    commands: Sequence[Command],
    origin: Origin,
    timezone: str | None,
    *,
    opens_chat: bool,
    dry_run: bool,
) -> list[Notice]:
    notices = []
    for command in commands[: limits.COMMANDS]:
        try:
            notices.append(await _apply(context, caller, command, origin, timezone, opens_chat, dry_run))
        except (StoreUnavailable, Stale):
            # Each further try would wait for Redis again.
            notices += [decline(each, UNAVAILABLE) for each in commands[len(notices) : limits.COMMANDS]]
            break
    too_many = f"One message may give {limits.COMMANDS} things at most. The user can send the rest in another."
    notices += [decline(command, too_many) for command in commands[limits.COMMANDS : 2 * limits.COMMANDS]]
    if rest := commands[2 * limits.COMMANDS :]:
        notices.append(Notice("refused", detail=f"The same goes for the {len(rest)} items after these."))
    return notices


async def _apply(
    context: MemoryContext,
    caller: Caller,
    command: Command,
    origin: Origin,
    timezone: str | None,
    opens_chat: bool,
    dry_run: bool,
) -> Notice:
    if isinstance(command, Unsaved):
        return decline(command, "It was not read as a fact. The user can reword it, and send it again.")
    if isinstance(command, Remember) and command.team is not None:
        return await remember_for_team(context, caller, command, timezone, confirmed=False, dry_run=dry_run)
    if isinstance(command, Remember):
        return await remember(context, caller, command, origin, timezone, dry_run=dry_run)
    return await _forget(context, caller, command, origin, opens_chat, dry_run)


async def remember(
    context: MemoryContext,
    caller: Caller,
    command: Remember,
    origin: Origin,
    timezone: str | None,
    *,
    dry_run: bool = False,
    consented: bool = False,
) -> Notice:
    """Of something sensitive only the harmless part is saved, and the rest is offered, unless it is `consented`."""

    origin = replace(origin, quote=command.quote)

    def edit(facts: UserFacts) -> Notice:
        switches = facts.account.switches
        if not switches.saved_memory:
            raise FactRefused("The user has switched saved memory off.")
        cited = origin if switches.chat_history else Origin(key=caller.key_id)
        new = NewFact(command.text, "user", caller.scope, cited, kind=command.kind, timezone=timezone)
        if switches.allow_sensitive or not privacy.needs_consent(command.text):
            return _save(context, facts, new)

        whole = draft_fact(facts, replace(new, consented=True)).fact
        if consented or any(fact.consented and fact.text == whole.text for fact in facts.ledger.active(new.scope)):
            _remove_harmless_part(facts, new)
            return _save(context, facts, replace(new, consented=True))
        saved = _save_harmless_part(context, facts, new)
        if not origin.message_id:
            return Notice("saved" if saved else "refused", saved, detail=privacy.NO_CONSENT)
        offer = Offer("remember", command.text, origin, kind=command.kind)
        return Notice("offer_to_save", whole.text, saved, offer=offer)

    def try_out(facts: UserFacts) -> Notice:
        notice = edit(facts)
        ledger = facts.ledger
        return replace(notice, effect=Effect(ledger.changed, ledger.removed)) if ledger.changed else notice

    try:
        return await revise(context, caller, try_out if dry_run else edit, chat=True, dry_run=dry_run)
    except FactRefused as refusal:
        return decline(command, str(refusal))


async def remember_for_team(
    context: MemoryContext, caller: Caller, command: Remember, timezone: str | None, *, confirmed: bool, dry_run: bool
) -> Notice:
    """Until it is `confirmed`, it is only tried and offered."""
    try:
        team = await sharing.team_meant(context, caller, command.team or "")
        saved = await sharing.share(context, caller, team, command, timezone, dry_run=dry_run or not confirmed)
    except FactRefused as refusal:
        return decline(command, str(refusal))
    # A repeat comes back in the team's wording, which the user's debug record must not keep.
    text = command.text if saved.repeated else saved.fact.text
    if confirmed:
        return Notice("shared", text, team, saved.note or "")
    subjects = (team, "team", command.quote)
    offer = Offer("remember", command.text, Origin(quote=command.quote), subjects, command.kind, team=team)
    return Notice("offer_to_share", text, team, saved.note or "", offer)


def _save(context: MemoryContext, facts: UserFacts, new: NewFact) -> Notice:
    result = save_fact(facts, new, replace=context.config.on_conflict == "replace")
    if isinstance(result, Refuse):
        return Notice("outranked" if result.reason == "rank" else "contradicts", other=result.by.text)
    if result.repeated:
        return Notice("known", result.fact.text, detail=result.note or "")
    return Notice("saved", result.fact.text, " ".join(fact.id for fact in result.displaced), result.note or "")


def _save_harmless_part(context: MemoryContext, facts: UserFacts, new: NewFact) -> str:
    """Returns the saved text, or "" if nothing was saved but a guess at an interest."""
    try:
        notice = _save(context, facts, new)
    except FactRefused:
        return ""
    return "" if privacy.is_interest(notice.text) else notice.text


def _remove_harmless_part(facts: UserFacts, new: NewFact) -> None:
    with contextlib.suppress(FactRefused):
        part = draft_fact(facts, new).fact
        for fact in facts.ledger.active(new.scope):
            if fact.text == part.text and fact.origins == part.origins:
                facts.ledger.remove(fact.id)


async def _forget(
    context: MemoryContext, caller: Caller, command: Forget, origin: Origin, opens_chat: bool, dry_run: bool
) -> Notice:
    """One fact that is named whole, in a message that asks for nothing else, goes at once. All else is an offer."""
    speaker = _as_user(caller)
    if not command.target and not command.broad:
        return Notice("unclear")
    ledger = await listing.read_ledger(context, caller)
    visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
    active = [fact for fact in visible if fact.status(ledger.now) == "active"]
    protected = Notice("protected", detail="It stands in a record that cannot be changed from this chat.")
    if command.is_order(opens_chat=opens_chat):
        named = targets.named_whole(command.target, active) or targets.named_whole(command.target, visible)
        try:
            if named:
                return _forgotten(await deleting.delete_fact(context, speaker, named.id, dry_run=dry_run))
        except Forbidden:
            return protected
        except NotFound:
            return Notice("unmatched")
    try:
        report = await _forget_widely(context, speaker, command.target, (), dry_run=True)
        is_vague = bool(command.target) and not (report.facts or report.kept or targets.is_statement(command.target))
        meant = tuple(fact.id for fact in await facts_meant(command.target, active)) if is_vague else ()
        if meant:
            report = await _forget_widely(context, speaker, command.target, meant, dry_run=True)
    except Invalid:
        return Notice("unclear")
    if report.empty:
        return protected if report.kept else Notice("unmatched", command.quote if command.explicit else "")
    account = await context.store.user(caller.owner).account()
    shown = [fact.text for fact in report.facts if not switched_off(fact, account)][:_FACTS_SHOWN]
    offer = Offer("forget", command.target, origin, tuple(shown), fact_ids=meant)
    return Notice("offer_to_forget", command.target, " ".join(f'"{text}"' for text in shown), _counts(report), offer)


async def carry_out(
    context: MemoryContext, caller: Caller, offer: Offer, timezone: str | None, *, dry_run: bool
) -> Notice:
    """For an offer to which the user has said yes."""
    command = Remember(offer.text, offer.kind, offer.origin.quote or offer.text, offer.team)
    try:
        if offer.team is not None:
            return await remember_for_team(context, caller, command, timezone, confirmed=True, dry_run=dry_run)
        if offer.action == "remember":
            return await remember(context, caller, command, offer.origin, timezone, dry_run=dry_run, consented=True)
        return _forgotten(await _forget_widely(context, _as_user(caller), offer.text, offer.fact_ids, dry_run=dry_run))
    except (StoreUnavailable, Stale):
        return decline(command if offer.action == "remember" else Forget(offer.text, ""), UNAVAILABLE)


async def _forget_widely(
    context: MemoryContext, caller: Caller, target: str, fact_ids: Sequence[str], *, dry_run: bool
) -> Report:
    if target:
        return await deleting.forget(context, caller, target, dry_run=dry_run, fact_ids=fact_ids)
    return await deleting.forget_everything(context, caller, dry_run=dry_run)


def _as_user(caller: Caller) -> Caller:
    """Whatever key the chat came with, it is the user who speaks."""
    return replace(caller, authority="user")


def _forgotten(report: Report) -> Notice:
    return Notice("forgotten", other=str(report.mentions or ""), detail=_counts(report), effect=report.effect)


def _counts(report: Report) -> str:
    counts = f"{report.fact_count} fact(s), and text in {report.message_count} message(s) of {report.touched} chat(s)"
    return counts + ("; a trusted record about it stays" if report.kept else "")
