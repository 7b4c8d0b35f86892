"""Every deletion of the web page. The first request shows what would go; only a confirmed one deletes."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from prompt_layers.errors import Invalid
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.forgetting.deletion import Report
from proxy.auth.sessions import LINK_KEY_ID
from proxy.routes.web.visit import Visit

_DELETIONS: dict[str, tuple[Callable[..., Awaitable[Report]], str]] = {
    "fact": (deleting.delete_fact, "/memory"),
    "topic": (deleting.forget, "/memory"),
    "insight": (deleting.delete_insight, "/insights"),
    "conversation": (deleting.delete_conversation, "/conversations"),
}


async def delete(visit: Visit) -> Response:
    kind, target, dry_run = visit.form.get("kind", ""), visit.form.get("target", ""), "confirmed" not in visit.form
    if visit.query("team") and kind not in ("fact", "topic"):
        raise Invalid("Of a team, only a fact or a topic can be deleted here.")
    if kind == "everything":
        report, back = await erasing.erase(visit.context, visit.caller, dry_run=dry_run), "/settings"
    elif kind in _DELETIONS:
        deletion, back = _DELETIONS[kind]
        caller = await visit.fact_caller(writes=True)
        report = await deletion(visit.context, caller, target, dry_run=dry_run)
    else:
        raise Invalid("The form names nothing to delete.")
    if dry_run:
        return await visit.show("delete", kind=kind, target=target, report=report, back=back)
    if kind == "everything" and visit.access.key_id == LINK_KEY_ID:
        # The link went with the rest, so there is no page to go back to.
        visit.admitted = visit.chosen = None
        response = await visit.show("erased", report=report)
        response.delete_cookie(visit.cookie_name)
        return response
    return visit.go(
        back,
        team=visit.query("team"),
        done="deleted",
        facts=report.fact_count,
        insights=report.insight_count,
        messages=report.message_count,
        conversations=report.conversation_count,
    )
