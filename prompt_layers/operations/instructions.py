"""Obeying "remember" and "forget" in a chat, and saying what really happened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers.caller import Caller
from prompt_layers.errors import FactRefused, Invalid, Stale, StoreUnavailable
from prompt_layers.memory.conflicts import Refuse
from prompt_layers.memory.intent import Forget, Remember
from prompt_layers.memory.ledger import Ledger, draft
from prompt_layers.operations import forgetting
from prompt_layers.operations.core import Core
from prompt_layers.operations.deletion import Report
from prompt_layers.operations.facts import revise
from prompt_layers.records import Account, Origin

_BROAD_FACTS = 3
_BROAD_CONVERSATIONS = 5
_BROAD_MESSAGES = 30


@dataclass(frozen=True, slots=True)
class Notice:
    """templates/layers/notice.j2 puts it into words."""

    kind: Literal[
        "saved", "known", "outranked", "contradicts", "refused", "forgotten", "unknown", "unclear", "protected"
    ]
    text: str = ""
    other: str = ""
    detail: str = ""


def tell(core: Core, notices: Sequence[Notice]) -> str:
    return core.templates.render("layers/notice", notices=notices)


def decline(wish: Remember | Forget, why: str) -> Notice:
    return Notice("refused" if isinstance(wish, Remember) else "protected", detail=why)


async def obey(
    core: Core, caller: Caller, wish: Remember | Forget, origin: Origin, timezone: str | None, *, dry_run: bool
) -> Notice:
    try:
        if isinstance(wish, Remember):
            return await remember(core, caller, wish, origin, timezone, dry_run=dry_run)
        return await forget(core, caller, wish.target, dry_run=dry_run)
    except (StoreUnavailable, Stale):
        return decline(wish, "Memory cannot be changed right now. The user may try again later.")


async def remember(
    core: Core, caller: Caller, wish: Remember, origin: Origin, timezone: str | None, *, dry_run: bool = False
) -> Notice:
    def edit(ledger: Ledger, account: Account) -> Notice:
        if not account.switches.saved_memory:
            raise FactRefused("The user has switched saved memory off.")
        kept = account.switches.chat_history
        new = draft(
            wish.text,
            source="user",
            scope=caller.scope,
            origin=replace(origin, quote=wish.quote) if kept else Origin(key=caller.key_id),
            said_at=ledger.now,
            allow_sensitive=account.switches.allow_sensitive,
            kind=wish.kind,
            timezone=timezone,
        )
        result = ledger.propose(new.fact, replace=core.config.on_conflict == "replace")
        if isinstance(result, Refuse):
            return Notice("outranked" if result.reason == "rank" else "contradicts", other=result.by.text)
        if result.repeated:
            return Notice("known", result.fact.text)
        return Notice("saved", result.fact.text, " ".join(fact.id for fact in result.displaced), new.note or "")

    try:
        return await revise(core, caller, edit, chat=True, dry_run=dry_run)
    except FactRefused as refusal:
        return Notice("refused", detail=str(refusal))


async def forget(core: Core, caller: Caller, target: str, *, dry_run: bool = False) -> Notice:
    """Deletes only where the target is clear and narrow."""
    # Whatever key the chat came with, it is the user who speaks.
    speaker = replace(caller, authority="user")
    for only_facts in (False, True):
        try:
            report = await forgetting.forget(core, speaker, target, dry_run=True, only_facts=only_facts)
        except Invalid:
            break
        if report.empty and only_facts:
            break
        if report.kept and not report.facts:
            return Notice("protected", detail="It stands in a record that cannot be changed from this chat.")
        if report.empty:
            return Notice("unknown")
        if not _is_broad(report, core.clock(), only_facts=only_facts):
            if not dry_run:
                report = await forgetting.forget(core, speaker, target, only_facts=only_facts)
            stays = "; a trusted record about it stays" if report.kept else ""
            return Notice("forgotten", detail=f"{report.fact_count} fact(s), {report.message_count} message(s){stays}")
    return Notice("unclear")


def _is_broad(report: Report, now: float, *, only_facts: bool) -> bool:
    """A fact that is clearly named goes, however often it has come up."""
    if sum(fact.source != "inferred" and fact.status(now) == "active" for fact in report.facts) > _BROAD_FACTS:
        return True
    return not only_facts and (report.touched > _BROAD_CONVERSATIONS or report.message_count > _BROAD_MESSAGES)
