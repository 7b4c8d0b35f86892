"""The page on which guesses are confirmed or rejected, many at once."""

from starlette.responses import Response

from prompt_layers.errors import Invalid, MemstrataError
from prompt_layers.operations.facts import guesses, listing
from proxy.routes.web.empty_views import why_empty
from proxy.routes.web.profile import by_subject
from proxy.routes.web.visit import Visit


async def show(
    visit: Visit, error: MemstrataError | None = None, confirmation: guesses.Confirmation | None = None
) -> Response:
    facts = await listing.visible_facts(visit.context, visit.caller)
    found = [fact for fact in facts if fact.source == "inferred" and visit.caller.may_change(fact.scope)]
    why = None if found else await why_empty(visit, "guesses")
    return await visit.show(
        "guesses", error=error, subjects=await by_subject(found), confirmation=confirmation, why=why
    )


async def decide(visit: Visit) -> Response:
    ids = set(visit.form.getlist("id"))
    action = visit.form.get("action")
    if not ids or action not in ("confirm", "reject"):
        return await show(visit, Invalid("Tick at least one guess first."))
    if action == "reject":
        count = await guesses.reject_guesses(visit.context, visit.caller, ids)
        return visit.go("/guesses", done="guesses-rejected", count=count)
    confirmation = await guesses.confirm_guesses(visit.context, visit.caller, ids)
    if confirmation.held_back:
        return await show(visit, confirmation.held_back[0][1], confirmation)
    return visit.go("/guesses", done="guesses-confirmed", count=confirmation.confirmed)
