"""Reading conversations, and the form in which their messages are stored."""

import asyncio
from collections.abc import Sequence

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.facts import cuts
from prompt_layers.facts.outdated import Outdated
from prompt_layers.language.words import shorten
from prompt_layers.operations.pages import Page, check_limit
from prompt_layers.records import Conversation, Message
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.user import Window


def title_of(conversation: Conversation) -> str | None:
    """The one to show to the user."""
    summary = conversation.summary
    derived = summary and (summary.title or (shorten(summary.snippets[0].text, 60) if summary.snippets else ""))
    return conversation.title or derived or None


async def titles_or_openings(
    context: MemoryContext, caller: Caller, listed: Sequence[Conversation]
) -> dict[str, str | None]:
    """By ref, for the user's eyes only: where there is no title, the first words stand in, whatever they are about."""
    titles = {each.ref: title_of(each) for each in listed}
    windows = [Window(ref, 0, 3) for ref, title in titles.items() if not title]
    for window, (turns, _) in zip(windows, await context.store.user(caller.owner).windows(windows), strict=True):
        titles[window.ref] = next((shorten(each.text, 80) for turn in turns for each in turn.messages), None)
    return titles


async def list_conversations(
    context: MemoryContext, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[Conversation]:
    """Newest first."""
    check_limit(limit)
    try:
        last = None if after is None else await find_conversation(context, caller, after)
    except NotFound:
        raise Invalid("after names nothing in this list.") from None
    found = await context.store.user(caller.owner).listed(caller.scopes, limit + 1, after=last)
    return Page(await _as_they_hold(context, caller, found[:limit]), len(found) > limit)


async def find_conversation(context: MemoryContext, caller: Caller, conversation_id: str) -> Conversation:
    refs = [conversation_ref(scope, conversation_id) for scope in caller.scopes]
    if found := await context.store.user(caller.owner).conversations(refs):
        return found[0]
    raise NotFound("There is no such conversation.")


async def get_conversation(
    context: MemoryContext, caller: Caller, conversation_id: str
) -> tuple[Conversation, list[Message]]:
    """Its messages show where something was removed."""
    conversation = await find_conversation(context, caller, conversation_id)
    turns = await context.store.user(caller.owner).turns(conversation.ref)
    [conversation] = await _as_they_hold(context, caller, [conversation])
    return conversation, [cuts.shown(message) for turn in turns for message in cuts.all_messages(turn)]


async def _as_they_hold(context: MemoryContext, caller: Caller, listed: Sequence[Conversation]) -> list[Conversation]:
    """Without the titles and snippets that state a fact which no longer holds."""
    facts = await context.store.user(caller.owner).facts()
    outdated = Outdated((fact for fact in facts if fact.scope in caller.scopes), context.clock())
    return await asyncio.to_thread(lambda: list(map(outdated.heading, listed)))
