"""The changes that a visitor makes to one fact."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import FactConflict, FactRefused, Invalid, NotFound
from prompt_layers.facts.expiry import resolve_dates
from prompt_layers.language import privacy
from prompt_layers.operations.facts import editing, listing, saving
from prompt_layers.records import Fact, FactKind
from proxy.routes.web import pasting, profile, rivals
from proxy.routes.web.visit import Visit

_KINDS: dict[str, FactKind] = {"fact": "fact", "instruction": "instruction"}


class NeedsConsent(FactRefused):
    code = "needs_consent"


async def change(visit: Visit) -> Response:
    team = visit.query("team")
    typed = visit.form.get("text", "").strip()
    if visit.form.get("action") == "add" and "\n" in typed and not team and not visit.form.get("until"):
        return await pasting.preview(visit)
    caller = await visit.fact_caller(writes=True)
    try:
        fact, done = await _changed(visit, caller)
    except (Invalid, NotFound, FactConflict, FactRefused) as error:
        return await profile.show(visit, error)
    is_reworded = bool(typed) and typed.split() != fact.text.split()
    return visit.go("/memory", fact.id, team=team, done=done, fact=fact.id, reworded=is_reworded)


async def _changed(visit: Visit, caller: Caller) -> tuple[Fact, str]:
    context = visit.context
    fact_id = visit.form.get("id", "")
    may_replace = "replace" in visit.form
    match visit.form.get("action"):
        case "add" | "edit" as action:
            outdated = await _rivals(visit, caller)
            before = await listing.visible_facts(context, caller) if action == "add" else []
            fact = await (_add if action == "add" else _edit)(visit, caller)
            if outdated:
                await editing.supersede_facts(context, caller, outdated, fact.id)
            return fact, _outcome(fact, before, context.clock())
        case "confirm":
            return await editing.confirm_fact(context, caller, fact_id, may_replace=may_replace), "confirmed"
        case "retire":
            return await editing.retire_fact(context, caller, fact_id), "retired"
        case "restore":
            return await editing.restore_fact(context, caller, fact_id, may_replace=may_replace), "restored"
    raise Invalid("The form names no action.")


def _outcome(saved: Fact, before: Sequence[Fact], now: float) -> str:
    if saved.status(now) == "expired":
        return "ended"
    is_known = any(
        (each.id, each.source, each.expires_at) == (saved.id, saved.source, saved.expires_at) for each in before
    )
    return "known" if is_known else "saved"


async def _rivals(visit: Visit, caller: Caller) -> list[Fact]:
    text = visit.form.get("text", "").strip()
    if not 0 < len(text) <= limits.FACT_CHARS or text == visit.form.get("text_was"):
        return []
    now = visit.context.clock()
    new = Fact("", text, scope=caller.scope)
    if "id" in visit.form:
        old = await listing.get_fact(visit.context, caller, visit.form["id"])
        new = Fact(old.id, text, old.kind, old.source, scope=old.scope)
    end = _end_of(visit, visit.form.get("until", "")) or resolve_dates(text, now, str(visit.zone)).expires_at
    return await rivals.ask_first(visit, caller, replace(new, confirmed_at=now, expires_at=end))


async def _add(visit: Visit, caller: Caller) -> Fact:
    text = visit.form.get("text", "")
    return await saving.add_fact(
        visit.context,
        caller,
        text,
        expires_at=_end_of(visit, visit.form.get("until", "")),
        replace="replace" in visit.form,
        timezone=str(visit.zone),
        consented=await _consents(visit, caller, text),
    )


async def _edit(visit: Visit, caller: Caller) -> Fact:
    """Only the fields that the visitor has touched are changed."""
    form = visit.form
    fact = await listing.get_fact(visit.context, caller, form.get("id", ""))
    text = form.get("text", "")
    until = form.get("until", "")
    is_screened = fact.source != "system" and not fact.consented and text.strip() != fact.text
    return await editing.edit_fact(
        visit.context,
        caller,
        fact.id,
        text=text,
        # The form shows only the day, so an untouched one must not move the hour.
        expires_at=editing.UNSET if until == form.get("until_was") else _end_of(visit, until),
        timezone=str(visit.zone),
        kind=None if form.get("kind") == form.get("kind_was") else _KINDS.get(form.get("kind", "")),
        seen_text=form.get("text_was"),
        may_replace="replace" in form,
        consented=is_screened and await _consents(visit, caller, text),
    )


async def _consents(visit: Visit, caller: Caller, text: str) -> bool:
    """A sensitive matter is saved as it was typed, or not at all. Raises until the visitor has said yes."""
    switches = (await visit.context.store.user(caller.owner).account()).switches
    if switches.allow_sensitive or not privacy.needs_consent(text[: 2 * limits.FACT_CHARS]):
        return False
    if caller.owner.is_team:
        raise FactRefused("Street addresses and sensitive personal details are not saved for a team.")
    if "consent" not in visit.form:
        raise NeedsConsent(
            "This holds a street address or something sensitive, such as health or beliefs. "
            "If you save it, the assistant is told it in your conversations."
        )
    return True


def _end_of(visit: Visit, day: str) -> float | None:
    if not day:
        return None
    try:
        last = date.fromisoformat(day)
    except ValueError:
        raise Invalid("The last day must be a date such as 2030-01-31.") from None
    if not 1971 <= last.year < 9999:
        raise Invalid("The last day must lie between the years 1971 and 9998.")
    return datetime.combine(last, time(23, 59, 59), visit.zone).timestamp()
