"""The Memory page: facts with their history, and the changes that a visitor makes to them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import FactConflict, FactRefused, Invalid, MemstrataError
from prompt_layers.operations.facts import editing, listing, saving
from prompt_layers.operations.teams.members import teams_of
from prompt_layers.records import EVERYONE, Fact
from proxy.routes.web.visit import Visit


async def all_facts(visit: Visit, caller: Caller | None = None) -> list[Fact]:
    found: list[Fact] = []
    while True:
        after = found[-1].id if found else None
        page = await listing.list_facts(
            visit.context, caller or visit.caller, everything=True, limit=limits.PAGE_ITEMS, after=after
        )
        found += page.items
        if not page.has_more:
            return found


async def show(visit: Visit, error: MemstrataError | None = None) -> Response:
    actor = await visit.fact_caller(writes=False)
    team = visit.query("team")
    current, history = _with_history(await all_facts(visit, actor))
    groups = defaultdict[str, list[Fact]](list)
    for fact in current:
        groups[_group(fact, visit.context.clock())].append(fact)
    return await visit.show(
        "memory",
        error=error,
        actor=actor,
        team=team,
        teams=await teams_of(visit.context, visit.caller.owner),
        writable=actor.trusted or team != EVERYONE,
        facts=groups,
        history=history,
        editing=visit.form.get("id") if visit.form.get("action") == "edit" else visit.query("edit"),
        switches=(await visit.context.store.user(visit.caller.owner).account()).switches,
    )


def _group(fact: Fact, now: float) -> str:
    if fact.status(now) != "active":
        return "past"
    return "instruction" if fact.kind == "instruction" and fact.source == "user" else fact.source


def _with_history(everything: Sequence[Fact]) -> tuple[list[Fact], dict[str, list[Fact]]]:
    """The facts that nothing in sight has replaced, and the earlier versions of each; newest first."""
    by_id = {fact.id: fact for fact in everything}
    current, history = list[Fact](), defaultdict[str, list[Fact]](list)
    for fact in sorted(everything, key=lambda fact: -fact.confirmed_at):
        last, seen = fact, {fact.id}
        # An imported history may run in a circle.
        while (successor := by_id.get(last.superseded_by or "")) and successor.id not in seen:
            last = successor
            seen.add(last.id)
        (current if successor or last is fact else history[last.id]).append(fact)
    return current, history


async def change(visit: Visit) -> Response:
    try:
        fact, done = await _changed(visit)
    except (Invalid, FactConflict, FactRefused) as error:
        return await show(visit, error)
    typed = " ".join(visit.form.get("text", fact.text).split())
    return visit.go("/memory", fact.id, team=visit.query("team"), done=done, fact=fact.id, reworded=typed != fact.text)


async def _changed(visit: Visit) -> tuple[Fact, str]:
    context, form = visit.context, visit.form
    caller = await visit.fact_caller(writes=True)
    text, until = form.get("text", ""), form.get("until", "")
    match form.get("action"):
        case "add" | "replace" as action:
            ends, zone = _end_of(visit, until), str(visit.zone)
            fact = await saving.add_fact(
                context, caller, text, expires_at=ends, replace=action == "replace", timezone=zone
            )
            return fact, "saved"
        case "edit":
            # The form shows only the day, so an untouched one must not move the hour.
            expires_at = editing.UNSET if until == form.get("until_was") else _end_of(visit, until)
            return await editing.edit_fact(
                context, caller, form.get("id", ""), text=text, expires_at=expires_at
            ), "saved"
        case "confirm":
            return await editing.confirm_fact(context, caller, form.get("id", "")), "confirmed"
        case "retire":
            return await editing.retire_fact(context, caller, form.get("id", "")), "retired"
        case "restore":
            return await editing.restore_fact(context, caller, form.get("id", "")), "restored"
    raise Invalid("The form names no action.")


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
