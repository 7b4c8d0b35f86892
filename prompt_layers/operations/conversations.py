"""Reading conversations, and storing past ones."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.errors import Forbidden, Invalid, NotFound, TooLarge
from prompt_layers.history import HALF, MARK, Exchange, Marker
from prompt_layers.memory import cuts, masking, privacy
from prompt_layers.memory.outdated import Outdated
from prompt_layers.memory.past_commands import apply_past_forgets
from prompt_layers.memory.tombstones import Tombstones
from prompt_layers.operations.core import Core, Page, check_limit, retrying
from prompt_layers.records import Account, Conversation, Message, Role, Turn
from prompt_layers.store.keys import conversation_ref, digest
from prompt_layers.store.user import Window
from prompt_layers.words import shorten, storable

_LATEST_TIME = 253_402_000_000
"""The end of the year 9999."""
THREAD_CHARS = 20_000
"""More text than this is masked in a thread."""
TOLD_TURNS = 3
_TOLD_CHARS = 500


@dataclass(frozen=True, slots=True)
class PostedMessage:
    role: Role
    text: str
    id: str | None = None
    created_at: float | None = None
    flags: Turn | None = None
    """What Memstrata's own export says about the turn that this message starts."""


@dataclass(frozen=True, slots=True)
class Posted:
    messages: Sequence[PostedMessage]
    id: str | None = None
    title: str | None = None
    created_at: float | None = None


@dataclass(frozen=True, slots=True)
class Stored:
    conversation: Conversation
    status: Literal["created", "updated", "unchanged", "deleted"]
    """"deleted": it was deleted earlier, and stays so."""
    added: int = 0
    """Messages."""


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


async def put_conversation(
    core: Core, caller: Caller, posted: Posted, *, restoring: bool = False, skip: int = 0
) -> Stored:
    """Posting it again changes nothing; posting it with other or further messages replaces the tail.

    Restoring an export ignores the chat history switch, and may `skip` stored turns that the export has no text for.
    """
    large = sum(len(message.text) + 50 for message in posted.messages) > THREAD_CHARS
    groups = await asyncio.to_thread(_grouped, posted) if large else _grouped(posted)
    user = core.store.user(caller.owner)
    await core.store.ready()
    marker = Marker(core.store.secret)

    def mark_all() -> list[str]:
        return [marker.mark(_exchange(group)) for group in groups]

    marks = await asyncio.to_thread(mark_all) if large else mark_all()
    name = posted.id or "conv_" + digest(16, str(posted.created_at), *marks)
    ref = conversation_ref(caller.scope, name)
    times = [message.created_at for message in posted.messages if message.created_at is not None]
    began = posted.created_at if posted.created_at is not None else min(times, default=core.clock())

    async def attempt() -> Stored:
        account = await user.account()
        if not account.switches.chat_history and not restoring:
            raise Forbidden("Chat history is switched off for this user, so no conversation is kept.")
        tombstones = Tombstones.in_scope(marker, account.tombstones, caller.scope)
        title = shorten(storable(posted.title or ""), limits.TITLE_CHARS) or None
        title = title and privacy.screen_passage(title, allow_sensitive=account.switches.allow_sensitive)
        title = None if title and tombstones.after(began).found_in(title) else title
        known = await user.conversation(ref)
        conversation = known or Conversation(ref, name, caller.scope, began, began, title)
        start = _shared_turns(marker, (await user.marks(ref))[skip * MARK :], marks) if known else 0
        if start == len(marks):
            return Stored(conversation, "unchanged")

        graves = [name for at in range(start, len(marks)) for name in marker.graves(marks[at], groups[at][0].text)]
        buried = await user.buried([ref, *graves], caller.scope) if account.generation else {}

        def prepare() -> list[Turn]:
            turns = []
            given = [_turn(groups[at], ref, at, marks[at], began, account) for at in range(start, len(groups))]
            for at, turn in enumerate(apply_past_forgets(given), start):
                # In a conversation that was deleted, a turn that comes without a time of its own is an old one.
                said_at = groups[at][0].created_at or (0 if ref in buried else began)
                names = marker.graves(marks[at], groups[at][0].text)
                # An export has lost the raw text that marks are made of.
                deleted_at = max(buried.get(name, -1) for name in (*names, *([ref] if restoring else ())))
                if deleted_at >= (said_at if times or posted.created_at is not None else 0):
                    turns.append(Turn(()))
                else:
                    told = [group[0].text for group in groups[max(at - TOLD_TURNS, 0) : at]]
                    context = context_of(groups[at - 1][-1].text if at else "", told)
                    turns.append(tombstones.after(said_at).clean_history(masked(turn, context)))
            return turns

        turns = await asyncio.to_thread(prepare) if large else prepare()
        messages = [message for turn in turns for message in turn.messages]
        if not messages:
            return Stored(conversation, "unchanged" if known else "deleted")
        if known and start < known.turns:
            # An export of our own has lost the raw text that marks are made of.
            held = {(each.id, each.text) for turn in await user.turns(ref) for each in turn.messages}
            if held.issuperset((message.id, message.text) for message in messages):
                return Stored(known, "unchanged")
        change = user.change(account)
        titled = replace(conversation, title=title or conversation.title)
        conversation = change.splice(titled, skip + start, turns, "".join(marks[start:]))
        await change.commit()
        return Stored(conversation, "updated" if known else "created", len(messages))

    return await retrying(attempt)


def _grouped(posted: Posted) -> list[list[PostedMessage]]:
    """Checks a posted conversation, and groups its messages into turns."""
    if len(posted.messages) > limits.CONVERSATION_MESSAGES:
        raise TooLarge(f"A conversation may have {limits.CONVERSATION_MESSAGES} messages at most.")
    if posted.id is not None:
        check_id("conversation", posted.id)
    for time in (posted.created_at, *(message.created_at for message in posted.messages)):
        if time is not None and not 0 <= time <= _LATEST_TIME:
            raise Invalid("A time must lie between the years 1970 and 9999.")
    groups: list[list[PostedMessage]] = []
    for message in posted.messages:
        if message.id is not None:
            check_id("message", message.id)
        if for_storage(message.text):
            if message.role == "user" or not groups:
                groups.append([])
            groups[-1].append(message)
    if not groups:
        raise Invalid("The conversation has no message with text.")
    return groups


def _exchange(group: Sequence[PostedMessage]) -> Exchange:
    said = group[0].text if group[0].role == "user" else None
    return Exchange(said, tuple(message.text for message in group if message.role == "assistant"))


def _shared_turns(marker: Marker, stored: str, marks: Sequence[str]) -> int:
    for at, mark in enumerate(marks):
        held = stored[at * MARK : (at + 1) * MARK]
        # A turn that is posted without its reply is not a reason to drop the reply.
        if held != mark and not (held and mark == marker.opened(held)):
            return at
    return len(marks)


def _turn(group: Sequence[PostedMessage], ref: str, position: int, mark: str, began: float, account: Account) -> Turn:
    messages = tuple(
        Message(
            each.id or message_id(ref, position, part, mark),
            each.role,
            for_storage(each.text),
            began if each.created_at is None else each.created_at,
        )
        for part, each in enumerate(group)
    )
    flags = group[0].flags or Turn((), teaches=account.switches.saved_memory, infers=account.switches.infer)
    return replace(flags, messages=messages)
