"""Storing a past conversation that was posted, or read from another product's export."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, TooLarge
from prompt_layers.facts.past_commands import apply_past_forgets
from prompt_layers.fingerprints import Exchange, Fingerprinter
from prompt_layers.language import privacy
from prompt_layers.language.words import shorten, storable
from prompt_layers.matching.overlap import MarkedTurn
from prompt_layers.operations.conversations.histories import History, Stored, add_history, require_chat_history
from prompt_layers.operations.conversations.stored_form import (
    THREAD_CHARS,
    TOLD_TURNS,
    context_of,
    for_storage,
    masked,
    message_id,
)
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.records import Conversation, Message, Role, Turn
from prompt_layers.store.keys import conversation_ref, digest

LATEST_TIME = 253_402_000_000
"""The end of the year 9999."""
TOO_LONG = f"only the first {limits.MESSAGE_CHARS:,} characters were kept"


@dataclass(frozen=True, slots=True)
class PostedMessage:
    role: Role
    text: str
    id: str | None = None
    created_at: float | None = None


@dataclass(frozen=True, slots=True)
class Posted:
    messages: Sequence[PostedMessage]
    id: str | None = None
    title: str | None = None
    created_at: float | None = None


Group = Sequence[PostedMessage]
"""The messages of one turn."""


async def put_conversation(
    context: MemoryContext, caller: Caller, posted: Posted, guard: ImportGuard | None = None
) -> Stored:
    """Adds the messages that the stored conversation lacks. `guard` is that of the import that this is a part of."""
    guard = guard or await ImportGuard.start(context, caller.owner)
    fingerprinter = Fingerprinter(context.store.secret)
    large = sum(len(message.text) + 50 for message in posted.messages) > THREAD_CHARS

    def mark_all() -> tuple[list[list[PostedMessage]], list[str]]:
        groups = _grouped(posted)
        return groups, [fingerprinter.mark(_exchange(group)) for group in groups]

    groups, marks = await asyncio.to_thread(mark_all) if large else mark_all()
    name = posted.id or "conv_" + digest(16, str(posted.created_at), *marks)
    ref = conversation_ref(caller.scope, name)
    account = await guard.account()
    require_chat_history(account)
    if (await guard.user.marks(ref)).startswith("".join(marks)) and (known := await guard.user.conversation(ref)):
        return Stored(known, "unchanged")

    times = [message.created_at for message in posted.messages if message.created_at is not None]
    began = posted.created_at if posted.created_at is not None else min(times, default=guard.started_at)
    title = shorten(storable(posted.title or ""), limits.TITLE_CHARS) or None
    title = title and privacy.screen_passage(title, allow_sensitive=account.switches.allow_sensitive)
    conversation = Conversation(ref, name, caller.scope, began, began, title)
    turns = (
        await asyncio.to_thread(_turns, conversation, groups, marks) if large else _turns(conversation, groups, marks)
    )
    has_start_time = posted.created_at is not None or bool(times)
    stored = await add_history(context, guard, History(conversation, turns, "post", has_start_time))
    shortened = sum(len(message.text) > limits.MESSAGE_CHARS for message in posted.messages) if stored.added else 0
    return replace(stored, skipped=stored.skipped + Counter({TOO_LONG: shortened}))


def _grouped(posted: Posted) -> list[list[PostedMessage]]:
    """Checks a posted conversation, and groups its messages into turns."""
    if len(posted.messages) > limits.CONVERSATION_MESSAGES:
        raise TooLarge(f"A conversation may have {limits.CONVERSATION_MESSAGES} messages at most.")
    if posted.id is not None:
        check_id("conversation", posted.id)
    for time in (posted.created_at, *(message.created_at for message in posted.messages)):
        if time is not None and not 0 <= time <= LATEST_TIME:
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


def _exchange(group: Group) -> Exchange:
    said = group[0].text if group[0].role == "user" else None
    return Exchange(said, tuple(message.text for message in group if message.role == "assistant"))


def _turns(conversation: Conversation, groups: Sequence[Group], marks: Sequence[str]) -> list[MarkedTurn]:
    """Masked, and without what a "forget" among them asked to have forgotten."""
    raw = [_turn(conversation, group, at, marks[at]) for at, group in enumerate(groups)]
    found = []
    # Masking comes first: it would move the offsets of the cuts.
    for at, turn in enumerate(raw):
        told = [group[0].text for group in groups[max(at - TOLD_TURNS, 0) : at]]
        found.append(masked(turn, context_of(groups[at - 1][-1].text if at else "", told)))
    return [
        MarkedTurn(turn, mark, _last_time(group), has_id=group[0].id is not None)
        for turn, mark, group in zip(apply_past_forgets(found), marks, groups, strict=True)
    ]


def _turn(conversation: Conversation, group: Group, position: int, mark: str) -> Turn:
    messages = (
        Message(
            each.id or message_id(conversation.ref, position, part, mark),
            each.role,
            for_storage(each.text),
            conversation.created_at if each.created_at is None else each.created_at,
        )
        for part, each in enumerate(group)
    )
    return Turn(tuple(messages))


def _last_time(group: Group) -> float | None:
    return max((each.created_at for each in group if each.created_at is not None), default=None)
