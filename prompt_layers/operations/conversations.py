"""Reading conversations, and the form in which their messages are stored."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.history import HALF
from prompt_layers.memory import cuts, masking
from prompt_layers.memory.outdated import Outdated
from prompt_layers.operations.core import Core, Page, check_limit
from prompt_layers.records import Conversation, Message, Turn
from prompt_layers.store.keys import conversation_ref, digest
from prompt_layers.store.user import Window
from prompt_layers.words import shorten, storable

THREAD_CHARS = 20_000
"""More text than this is masked in a thread."""
TOLD_TURNS = 3
_TOLD_CHARS = 500


def title_of(conversation: Conversation) -> str | None:
    """The one to show to the user."""
    summary = conversation.summary
    derived = summary and (summary.title or (shorten(summary.snippets[0].text, 60) if summary.snippets else ""))
    return conversation.title or derived or None


async def titles_or_openings(core: Core, caller: Caller, listed: Sequence[Conversation]) -> dict[str, str | None]:
    """By ref, for the user's eyes only: where there is no title, the first words stand in, whatever they are about."""
    titles = {each.ref: title_of(each) for each in listed}
    windows = [Window(ref, 0, 3) for ref, title in titles.items() if not title]
    for window, (turns, _) in zip(windows, await core.store.user(caller.owner).windows(windows), strict=True):
        titles[window.ref] = next((shorten(each.text, 80) for turn in turns for each in turn.messages), None)
    return titles


async def list_conversations(
    core: Core, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[Conversation]:
    """Newest first."""
    check_limit(limit)
    try:
        last = None if after is None else await find_conversation(core, caller, after)
    except NotFound:
        raise Invalid("after names nothing in this list.") from None
    found = await core.store.user(caller.owner).listed(caller.scopes, limit + 1, after=last)
    return Page(await _as_they_hold(core, caller, found[:limit]), len(found) > limit)


async def find_conversation(core: Core, caller: Caller, conversation_id: str) -> Conversation:
    refs = [conversation_ref(scope, conversation_id) for scope in caller.scopes]
    if found := await core.store.user(caller.owner).conversations(refs):
        return found[0]
    raise NotFound("There is no such conversation.")


async def get_conversation(core: Core, caller: Caller, conversation_id: str) -> tuple[Conversation, list[Message]]:
    """Its messages show where something was removed."""
    conversation = await find_conversation(core, caller, conversation_id)
    turns = await core.store.user(caller.owner).turns(conversation.ref)
    [conversation] = await _as_they_hold(core, caller, [conversation])
    return conversation, [cuts.shown(message) for turn in turns for message in cuts.all_messages(turn)]


async def _as_they_hold(core: Core, caller: Caller, listed: Sequence[Conversation]) -> list[Conversation]:
    """Without the titles and snippets that state a fact which no longer holds."""
    facts = await core.store.user(caller.owner).facts()
    outdated = Outdated((fact for fact in facts if fact.scope in caller.scopes), core.clock())
    return await asyncio.to_thread(lambda: list(map(outdated.heading, listed)))


def for_storage(text: str) -> str:
    return storable(text[: limits.MESSAGE_CHARS]).strip()


def context_of(before: str, told: Sequence[str]) -> tuple[str, str]:
    """What a turn is masked together with. `before` is the reply that it answers, which may have asked for a secret.

    `told` are the user's last messages before it, whose secrets the turn may repeat without their label.
    """
    return "\n".join([each[:_TOLD_CHARS] for each in told]), before[-300:]


def masked(turn: Turn, context: Sequence[str], cleared: Collection[str] = ()) -> Turn:
    said = [message.text for message in turn.messages]
    if (texts := masking.mask_all([*context, *said], cleared)[len(context) :]) == said:
        return turn
    messages = (replace(each, text=text) for each, text in zip(turn.messages, texts, strict=True))
    return replace(turn, messages=tuple(messages))


def message_id(ref: str, position: int, part: int, mark: str) -> str:
    """The same for a turn that is retried, regenerated or continued, so that what cites it stays true."""
    return "msg_" + digest(12, ref, str(position), str(part), mark if part else mark[:HALF])
