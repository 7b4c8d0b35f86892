"""The routes under /v1/memory. Their docstrings are the OpenAPI descriptions."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.operations import insights
from prompt_layers.operations.account import exporting, settings, syncing, team_transfer, users, web_sessions
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.conversations.search import search
from prompt_layers.operations.facts import editing, listing, saving, searching
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.pages import page_of
from prompt_layers.records import Message
from proxy import views
from proxy.auth.identity import identify, identify_app
from proxy.auth.sessions import base_url_of, issuer_of
from proxy.routes import bodies
from proxy.routes.dependencies import (
    After,
    Asker,
    DryRun,
    FactAsker,
    Limit,
    TeamName,
    Wanted,
    WithContext,
    WithServices,
    errors,
    guarded_router,
)
from proxy.wire.headers import bearer_of, read_controls
from workers import control

router = guarded_router("/v1/memory", "Memory")


def _timezone(request: Request) -> str | None:
    return read_controls(request.headers).client.timezone


@router.get("/facts")
async def list_facts(
    context: WithContext,
    services: WithServices,
    caller: FactAsker,
    status: Literal["active", "all"] = "active",
    limit: Limit = 100,
    after: After = None,
    query: Wanted = "",
) -> views.List[views.Fact]:
    """Oldest first, or those that bear on `query`, best first. `status=all` adds those that no longer hold."""
    facts = await listing.visible_facts(context, caller, everything=status == "all")
    if query.strip():
        facts = await searching.rank_facts(services.recall, caller.owner, facts, query)
    page = page_of(facts, limit, after)
    return views.List[views.Fact].of(page, lambda fact: views.Fact.of(fact, context.clock()))


@router.post("/facts", responses=errors(409, 422))
async def add_fact(request: Request, context: WithContext, caller: FactAsker, body: bodies.NewFact) -> views.Fact:
    """A repeat answers with the fact that is already there."""
    fact = await saving.add_fact(
        context,
        caller,
        body.text,
        source=body.source,
        kind=body.kind,
        key=body.key,
        expires_at=body.expires_at,
        replace=body.replace,
        timezone=_timezone(request),
    )
    return views.Fact.of(fact, context.clock())


@router.get("/facts/{fact_id}", responses=errors(404))
async def get_fact(context: WithContext, caller: FactAsker, fact_id: str) -> views.Fact:
    return views.Fact.of(await listing.get_fact(context, caller, fact_id), context.clock())


@router.patch("/facts/{fact_id}", responses=errors(404, 409, 422))
async def edit_fact(
    request: Request, context: WithContext, caller: FactAsker, fact_id: str, body: bodies.FactEdit
) -> views.Fact:
    """The fact keeps its id. Its old wording stays in the history, and leaves the prompt's other layers."""
    expires_at = body.expires_at if "expires_at" in body.model_fields_set else editing.UNSET
    fact = await editing.edit_fact(
        context, caller, fact_id, text=body.text, expires_at=expires_at, timezone=_timezone(request)
    )
    return views.Fact.of(fact, context.clock())


@router.post("/facts/{fact_id}/confirm", responses=errors(404, 409, 422))
async def confirm_fact(context: WithContext, caller: FactAsker, fact_id: str) -> views.Fact:
    """Makes a guess the user's own word."""
    return views.Fact.of(await editing.confirm_fact(context, caller, fact_id), context.clock())


@router.post("/facts/{fact_id}/retire", responses=errors(404))
async def retire_fact(context: WithContext, caller: FactAsker, fact_id: str) -> views.Fact:
    """It is no longer true. It leaves the prompt with the sentences that state it, and stays in the history."""
    return views.Fact.of(await editing.retire_fact(context, caller, fact_id), context.clock())


@router.post("/facts/{fact_id}/restore", responses=errors(404, 409, 422))
async def restore_fact(context: WithContext, caller: FactAsker, fact_id: str) -> views.Fact:
    """Makes a retired, superseded or expired fact hold again, in place of any that contradicts it."""
    return views.Fact.of(await editing.restore_fact(context, caller, fact_id), context.clock())


@router.delete("/facts/{fact_id}", responses=errors(404))
async def delete_fact(context: WithContext, caller: FactAsker, fact_id: str, dry_run: DryRun) -> views.Deletion:
    """With its earlier versions, the sentences that state it, and what was derived from those alone."""
    report = await deleting.delete_fact(context, caller, fact_id, dry_run=dry_run)
    return views.Deletion.of(report, context.clock(), dry_run=dry_run)


@router.post("/sync", responses=errors(422))
async def sync_facts(request: Request, context: WithContext, body: bodies.Sync) -> views.Synced:
    """System facts for many users or teams of an app, from a CRM or the like. An older `as_of` is ignored."""
    records = [
        syncing.SyncRecord(each.team or each.user or "", each.key, each.text, each.as_of, each.team is not None)
        for each in body.facts
    ]
    return views.Synced(**asdict(await syncing.sync_facts(context, await identify_app(request), records)))


@router.post("/forget")
async def forget(context: WithContext, caller: FactAsker, body: bodies.Forget, dry_run: DryRun) -> views.Deletion:
    """Removes the facts and sentences that name a topic, or that make a statement."""
    report = await deleting.forget(context, caller, body.text, dry_run=dry_run)
    return views.Deletion.of(report, context.clock(), dry_run=dry_run)


@router.get("/conversations")
async def list_conversations(
    context: WithContext, caller: Asker, limit: Limit = 100, after: After = None
) -> views.List[views.Conversation]:
    """Newest first."""
    page = await transcripts.list_conversations(context, caller, limit=limit, after=after)
    return views.List[views.Conversation].of(page, views.Conversation.of)


@router.post("/conversations")
async def store_conversation(
    context: WithContext, caller: Asker, body: bodies.PastConversation
) -> views.StoredConversation:
    """Stores a past conversation, or adds the messages that it lacks. Posting it again changes nothing."""
    messages = [
        PostedMessage("user" if each.role == "user" else "assistant", each.content, each.id, each.created_at)
        for each in body.messages
        if each.role in ("user", "assistant")
    ]
    stored = await put_conversation(context, caller, Posted(messages, body.id, body.title, body.created_at))
    held: list[Message] = []
    if stored.status != "deleted":
        _, held = await transcripts.get_conversation(context, caller, stored.conversation.id)
    shown = await asyncio.to_thread(lambda: [views.Message.of(each) for each in held])
    return views.StoredConversation.of(
        stored.conversation,
        status=stored.status,
        messages=shown,
        added=stored.added,
        replaced=stored.replaced,
        skipped=stored.skipped,
    )


@router.get("/conversations/{conversation_id:path}", responses=errors(404))
async def get_conversation(context: WithContext, caller: Asker, conversation_id: str) -> views.Transcript:
    conversation, messages = await transcripts.get_conversation(context, caller, conversation_id)
    return await asyncio.to_thread(views.Transcript.holding, conversation, messages)


@router.delete("/conversations/{conversation_id:path}", responses=errors(404))
async def delete_conversation(
    context: WithContext, caller: Asker, conversation_id: str, dry_run: DryRun
) -> views.Deletion:
    """With the facts that have no other origin. No other conversation changes."""
    report = await deleting.delete_conversation(context, caller, conversation_id, dry_run=dry_run)
    return views.Deletion.of(report, context.clock(), dry_run=dry_run)


@router.get("/insights")
async def list_insights(
    context: WithContext, caller: Asker, limit: Limit = 100, after: After = None
) -> views.List[views.Insight]:
    """The latest first."""
    page = await insights.list_insights(context, caller, limit=limit, after=after)
    return views.List[views.Insight].of(page, views.Insight.of)


@router.get("/insights/{insight_id}/messages", responses=errors(404))
async def list_insight_messages(
    context: WithContext, caller: Asker, insight_id: str, limit: Limit = 100
) -> views.List[views.Passage]:
    """The newest of the messages that an insight rests on."""
    found = await insights.insight_messages(context, caller, insight_id, limit)
    return views.List[views.Passage](data=[views.Passage.of(each, conversation_id=name) for name, each in found])


@router.delete("/insights/{insight_id}", responses=errors(404))
async def delete_insight(context: WithContext, caller: Asker, insight_id: str, dry_run: DryRun) -> views.Deletion:
    """Its messages stay, and no later run makes an insight of them again."""
    report = await deleting.delete_insight(context, caller, insight_id, dry_run=dry_run)
    return views.Deletion.of(report, context.clock(), dry_run=dry_run)


@router.post("/search")
async def search_conversations(
    request: Request, services: WithServices, caller: Asker, body: bodies.Search
) -> views.List[views.Hit]:
    """Best first, one message each."""
    hits = await search(
        services.recall,
        caller,
        body.query,
        limit=body.limit,
        since=body.since,
        until=body.until,
        timezone=_timezone(request),
    )
    return views.List[views.Hit](data=[views.Hit.of(hit) for hit in hits])


@router.post("/refresh", responses={202: {"model": views.Refreshed, "description": "Not done after 120 s."}})
async def refresh(context: WithContext, caller: Asker, response: Response) -> views.Refreshed:
    """Has the workers do all of the user's pending work now, insights included."""
    if await control.refresh(context, caller):
        return views.Refreshed(status="done")
    response.status_code = 202
    return views.Refreshed(status="pending")


@router.get("/settings")
async def get_settings(context: WithContext, caller: Asker) -> views.Settings:
    return views.Settings.of(await settings.get_settings(context, caller))


@router.patch("/settings")
async def change_settings(context: WithContext, caller: Asker, body: bodies.SettingsEdit) -> views.Settings:
    """Off means neither used nor gathered. What is stored stays."""
    return views.Settings.of(await settings.change_settings(context, caller, body.model_dump(exclude_none=True)))


@router.get("/export", response_model=dict[str, object])
async def export(request: Request, context: WithContext, team: TeamName = None) -> Response:
    """Everything held on the user or team, in all scopes, as `memstrata import` takes it."""
    if team is None:
        return await streamed_export(context, await identify(request))
    exported = await team_transfer.export_team(context, await identify_app(request), team)
    return Response(exported, media_type="application/json")


async def streamed_export(context: MemoryContext, caller: Caller) -> Response:
    pieces = exporting.export_user(context, caller)
    first = await anext(pieces)  # A refusal must come before the status does.

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    saved_as = {"Content-Disposition": 'attachment; filename="memstrata-export.json"'}
    return StreamingResponse(whole(), headers=saved_as, media_type="application/json")


@router.delete("")
async def erase(context: WithContext, caller: Asker, dry_run: DryRun) -> views.Deletion:
    """Everything held on the user, in all scopes."""
    return views.Deletion.of(await erasing.erase(context, caller, dry_run=dry_run), context.clock(), dry_run=dry_run)


@router.get("/users")
async def list_users(
    request: Request, context: WithContext, limit: Limit = 100, after: After = None, query: Wanted = ""
) -> views.Users:
    """Those whose id, name or e-mail holds `query`: of all apps for the admin, and an app's own for its key."""
    page, total = await users.find_users(context, await identify_app(request), query, limit=limit, after=after)
    return views.Users(data=[views.User.of(each) for each in page.items], has_more=page.has_more, total=total)


@router.post("/links")
async def make_link(
    request: Request, context: WithContext, caller: Asker, body: bodies.NewLink | None = None
) -> views.Link:
    """A link that opens the web page as this user alone, and with a scope, in that scope alone."""
    issuer = await issuer_of(context, bearer_of(request.headers))
    token, expires_at = await web_sessions.make_link(context, caller, (body or bodies.NewLink()).hours, issuer)
    return views.Link(url=web_sessions.link_url(base_url_of(request), token), expires_at=views.moment(expires_at))


@router.delete("/links")
async def revoke_links(context: WithContext, caller: Asker, dry_run: DryRun) -> views.Revoked:
    """Ends all of this user's links, and the visits that they began."""
    if dry_run:
        return views.Revoked(revoked=len(await web_sessions.own_links(context, caller)))
    return views.Revoked(revoked=await web_sessions.revoke_links(context, caller))
