"""Every deletion of the web page. The first request shows what would go; only a confirmed one deletes."""

import asyncio
from collections import Counter

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.facts.selection import EVERYTHING, Selection
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.forgetting.deletion import Report
from prompt_layers.store.keys import digest
from proxy.auth.sessions import LINK_KEY_ID
from proxy.routes.web.deletion_marks import marks_of
from proxy.routes.web.deletion_preview import losses_of
from proxy.routes.web.empty_views import other_scopes
from proxy.routes.web.visit import Visit

_BACK = {
    "fact": "/memory",
    "topic": "/memory",
    "insight": "/insights",
    "conversation": "/conversations",
    "everything": "/settings",
}


async def delete(visit: Visit) -> Response:
    kind = visit.form.get("kind", "")
    team = visit.query("team")
    if kind not in _BACK:
        raise Invalid("The form names nothing to delete.")
    if team and kind not in ("fact", "topic"):
        raise Invalid("Of a team, only a fact or a topic can be deleted here.")
    caller = await visit.fact_caller(writes=True)
    try:
        if "confirmed" not in visit.form:
            return await _preview(visit, caller, kind)
        if await _takes_more_than_previewed(visit, caller, kind):
            return await _preview_again(visit, caller, kind)
        return await _delete(visit, caller, kind)
    except NotFound:
        # A second click, a reload or another tab: the visitor has what they asked for.
        return visit.go(_BACK[kind], team=team, done="gone")
    except Invalid as error:
        if kind != "topic":
            raise
        return await visit.show("forget", error=error, target=visit.form.get("target", ""), kept=(), unsearched=())


async def _run(visit: Visit, caller: Caller, kind: str, selection: Selection, *, dry_run: bool) -> Report:
    context = visit.context
    target = visit.form.get("target", "")
    match kind:
        case "fact":
            return await deleting.delete_fact(context, caller, target, dry_run=dry_run)
        case "topic":
            return await deleting.forget(context, caller, target, dry_run=dry_run, selection=selection)
        case "insight":
            return await deleting.delete_insight(context, caller, target, dry_run=dry_run)
        case "conversation":
            # Once a scope's conversation is gone, its id may name one outside the scope.
            found = await transcripts.find_conversation(context, caller, target)
            if visit.form.get("ref", found.ref) != found.ref:
                raise NotFound("There is no such conversation.")
            return await deleting.delete_conversation(context, caller, target, dry_run=dry_run)
    return await erasing.erase(context, caller, dry_run=dry_run)


def _selection(visit: Visit) -> Selection:
    """A browser sends only the boxes that are ticked. Where two have one key, both must be."""
    ticked = Counter(visit.form.getlist("goes"))
    unticked = frozenset(Counter(visit.form.get("listed", "").split()) - ticked)
    return Selection(frozenset(ticked) - unticked, unticked)


async def _takes_more_than_previewed(visit: Visit, caller: Caller, kind: str) -> bool:
    """Taking less is no reason to stop: a second click, or a retry after a failure, finds some of it gone."""
    if "previewed" not in visit.form or kind in ("insight", "everything"):
        return False
    report = await _run(visit, caller, kind, _selection(visit), dry_run=True)
    marks = await asyncio.to_thread(marks_of, report)
    return not marks.issubset(visit.form["previewed"].split())


async def _preview_again(visit: Visit, caller: Caller, kind: str) -> Response:
    # A reload sends the page's form again, and that must not delete.
    fields = [(name, value) for name, value in visit.form.multi_items() if name not in ("confirmed", "previewed")]
    visit.form = ImmutableMultiDict(fields)
    return await _preview(visit, caller, kind, has_changed=True)


async def _preview(visit: Visit, caller: Caller, kind: str, *, has_changed: bool = False) -> Response:
    target = visit.form.get("target", "")
    report = await _run(visit, caller, kind, EVERYTHING, dry_run=True)
    unsearched = await other_scopes(visit) if kind == "topic" and not caller.owner.is_team else []
    if kind == "topic" and report.empty:
        return await visit.show("forget", target=target, kept=report.kept, unsearched=unsearched)
    losses = await asyncio.to_thread(losses_of, report.passages, whole=kind == "conversation")
    conversations = [loss.conversation for loss in losses]
    ref = None
    if kind == "conversation":
        conversations = [await transcripts.find_conversation(visit.context, caller, target)]
        ref = conversations[0].ref
    elif kind == "everything":
        everything = await visit.context.store.user(caller.owner).all_conversations()
        conversations = sorted(everything, key=lambda each: -each.updated_at)[: limits.PAGE_ITEMS]
    return await visit.show(
        "delete",
        kind=kind,
        target=target,
        target_digest=digest(8, target),
        ref=ref,
        report=report,
        previewed=sorted(await asyncio.to_thread(marks_of, report)),
        has_changed=has_changed,
        unticked=_selection(visit).unticked,
        unsearched=unsearched,
        losses=losses,
        conversations=conversations,
        titles=await transcripts.titles_or_openings(visit.context, caller, conversations),
        back=_BACK[kind],
    )


async def _delete(visit: Visit, caller: Caller, kind: str) -> Response:
    report = await _run(visit, caller, kind, _selection(visit), dry_run=False)
    if kind == "everything" and visit.access.key_id == LINK_KEY_ID:
        # The link went with the rest, so there is no page to go back to.
        visit.admitted = visit.chosen = None
        return await visit.show("erased", report=report, repeatable=False)
    if report.empty and kind != "everything":
        done = "spared" if _selection(visit).unticked else "gone"
        return visit.go(_BACK[kind], team=visit.query("team"), done=done)
    return visit.go(
        _BACK[kind],
        team=visit.query("team"),
        done="deleted",
        facts=report.fact_count,
        insights=report.insight_count,
        messages=report.message_count - report.messages_in_whole,
        conversations=report.conversation_count,
        their_messages=report.messages_in_whole,
    )
