"""Carrying out "remember" and "forget" in a chat, and saying what really happened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused, Forbidden, Invalid, NotFound, Stale, StoreUnavailable
from prompt_layers.facts import targets
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.ledger import Draft, Ledger, draft
from prompt_layers.language import privacy
from prompt_layers.language.intent import Command, Forget, Remember, Unsaved
from prompt_layers.language.words import shorten
from prompt_layers.operations.facts import listing
from prompt_layers.operations.facts.saving import revise
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.forgetting.deletion import Report
from prompt_layers.prompt.user_memory import switched_off
from prompt_layers.records import Account, Offer, Origin

UNAVAILABLE = "Memory cannot be changed right now. The user may try again later."
_FACTS_SHOWN = 10
_ITEM_CHARS = 80

NoticeKind = Literal[
    "saved", "known", "outranked", "contradicts", "refused", "offer_to_save",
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

    def drafted(ledger: Ledger, account: Account, *, consented: bool) -> Draft:
        cited = replace(origin, quote=command.quote) if account.switches.chat_history else Origin(key=caller.key_id)
        return draft(
            command.text,
            source="user",
            scope=caller.scope,
            origin=cited,
            said_at=ledger.now,
            allow_sensitive=account.switches.allow_sensitive,
            kind=command.kind,
            timezone=timezone,
            consented=consented,
        )

    def harmless_part(ledger: Ledger, account: Account) -> Draft | None:
        try:
            return drafted(ledger, account, consented=False)
        except FactRefused:
            return None

    def edit(ledger: Ledger, account: Account) -> Notice:
        if not account.switches.saved_memory:
            raise FactRefused("The user has switched saved memory off.")
        if account.switches.allow_sensitive or not privacy.needs_consent(command.text):
            return _save(context, ledger, drafted(ledger, account, consented=False))
        whole = drafted(ledger, account, consented=True)
        part = harmless_part(ledger, account)
        is_known = any(fact.consented and fact.text == whole.fact.text for fact in ledger.active(caller.scope))
        if consented or is_known:
            for fact in ledger.active(caller.scope):
                if part and fact.text == part.fact.text and fact.origins == part.fact.origins:
                    ledger.remove(fact.id)
            return _save(context, ledger, whole)
        saved = ""
        if part and (part.fact.source != "inferred" or account.switches.infer):
            notice = _save(context, ledger, part)
            saved = notice.text if part.fact.source != "inferred" else ""
        offer = Offer("remember", whole.fact.text, replace(origin, quote=command.quote), kind=command.kind)
        if not origin.message_id:
            return Notice("saved" if saved else "refused", saved, detail=privacy.NO_CONSENT)
        return Notice("offer_to_save", whole.fact.text, saved, offer=replace(offer, text=command.text))

    try:
        return await revise(context, caller, edit, chat=True, dry_run=dry_run)
    except FactRefused as refusal:
        return decline(command, str(refusal))


def _save(context: MemoryContext, ledger: Ledger, new: Draft) -> Notice:
    result = ledger.propose(new.fact, replace=context.config.on_conflict == "replace")
    if isinstance(result, Refuse):
        return Notice("outranked" if result.reason == "rank" else "contradicts", other=result.by.text)
    if result.repeated:
        return Notice("known", result.fact.text, detail=new.note or "")
    return Notice("saved", result.fact.text, " ".join(fact.id for fact in result.displaced), new.note or "")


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
        report = await _forget_widely(context, speaker, command.target, dry_run=True)
    except Invalid:
        return Notice("unclear")
    if report.empty:
        return protected if report.kept else Notice("unmatched", command.quote if command.explicit else "")
    account = await context.store.user(caller.owner).account(chat=True)
    shown = [fact.text for fact in report.facts if not switched_off(fact, account)][:_FACTS_SHOWN]
    offer = Offer("forget", command.target, origin, tuple(shown))
    return Notice("offer_to_forget", command.target, " ".join(f'"{text}"' for text in shown), _counts(report), offer)


async def carry_out(
    context: MemoryContext, caller: Caller, offer: Offer, timezone: str | None, *, dry_run: bool
) -> Notice:
    """For an offer to which the user has said yes."""
    command = Remember(offer.text, offer.kind, offer.origin.quote or offer.text)
    try:
        if offer.action == "remember":
            return await remember(context, caller, command, offer.origin, timezone, dry_run=dry_run, consented=True)
        return _forgotten(await _forget_widely(context, _as_user(caller), offer.text, dry_run=dry_run))
    except (StoreUnavailable, Stale):
        return decline(command if offer.action == "remember" else Forget(offer.text, ""), UNAVAILABLE)


async def _forget_widely(context: MemoryContext, caller: Caller, target: str, *, dry_run: bool) -> Report:
    if target:
        return await deleting.forget(context, caller, target, dry_run=dry_run)
    return await deleting.forget_everything(context, caller, dry_run=dry_run)


def _as_user(caller: Caller) -> Caller:
    """Whatever key the chat came with, it is the user who speaks."""
    return replace(caller, authority="user")


def _forgotten(report: Report) -> Notice:
    return Notice("forgotten", other=str(report.mentions or ""), detail=_counts(report))


def _counts(report: Report) -> str:
    counts = f"{report.fact_count} fact(s), and text in {report.message_count} message(s) of {report.touched} chat(s)"
    return counts + ("; a trusted record about it stays" if report.kept else "")
