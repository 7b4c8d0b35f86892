"""Reading insights. The workers make them, and forgetting/deleting.py deletes them."""

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import NotFound
from prompt_layers.operations.pages import Page, page_of
from prompt_layers.records import Insight, Message
from prompt_layers.store.keys import conversation_ref


async def list_insights(
    context: MemoryContext, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[Insight]:
    """The latest first."""
    insights = [each for each in await context.store.user(caller.owner).insights() if each.scope in caller.scopes]
    return page_of(sorted(insights, key=lambda each: (-each.last_seen, each.id)), limit, after)


async def insight_messages(
    context: MemoryContext, caller: Caller, insight_id: str, limit: int = 50
) -> list[tuple[str, Message]]:
    """Up to `limit` of the messages behind an insight, newest first, each with its conversation's id."""
    user = context.store.user(caller.owner)
    insight = next((e for e in await user.insights() if e.id == insight_id and e.scope in caller.scopes), None)
    if insight is None:
        raise NotFound("There is no such insight.")
    cited = {(source.conversation_id, source.message_id) for source in insight.sources}
    conversations = await user.conversations(list({conversation_ref(insight.scope, name) for name, _ in cited}))
    found = [
        (conversation.id, message)
        async for conversation, turns, _ in user.contents(sorted(conversations, key=lambda c: -c.updated_at)[:limit])
        for turn in turns
        for message in turn.messages
        if (conversation.id, message.id) in cited
    ]
    return sorted(found, key=lambda each: -each[1].created_at)[:limit]
