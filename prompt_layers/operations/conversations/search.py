"""Searching a user's past conversations."""

import asyncio
import math
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid
from prompt_layers.facts.outdated import Outdated
from prompt_layers.operations.pages import check_limit
from prompt_layers.prompt.recent_conversations import entry, permitted
from prompt_layers.records import Conversation, Message, Role, Switches, Turn
from prompt_layers.search.passages import fingerprint, split
from prompt_layers.search.query import Filter, Match, parse_query
from prompt_layers.search.service import SearchService
from prompt_layers.search.turn_range import searchable
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.search import turns_at


@dataclass(frozen=True, slots=True)
class Hit:
    type: Literal["message", "summary"]
    conversation_id: str
    title: str | None
    message_id: str | None
    role: Role | None
    text: str
    created_at: float
    score: float
    outdated: bool
    """It states a fact that has since been superseded or retired, or has expired."""


@dataclass(frozen=True, slots=True)
class Line:
    """A message, or the passage of it that matters."""

    message: Message
    passage: str
    outdated: bool
    number: int = 0
    """Of the passage in its message."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A hit with what surrounds it."""

    hit: Hit
    match: Match
    line: Line
    neighbour: Line | None
    """The question that it answers, or the answer that it got."""


async def search(
    recall: SearchService,
    caller: Caller,
    query: str,
    *,
    limit: int = 10,
    since: float | None = None,
    until: float | None = None,
    timezone: str | None = None,
) -> list[Hit]:
    """Best first. `timezone` says when the query's "yesterday" began."""
    found = await find(recall, caller, query, limit=limit, since=since, until=until, timezone=timezone)
    return [each.hit for each in found]


async def find(
    recall: SearchService,
    caller: Caller,
    query: str,
    *,
    limit: int,
    since: float | None = None,
    until: float | None = None,
    timezone: str | None = None,
    other_than: str | None = None,
    but_first: int = 0,
) -> list[Finding]:
    """`other_than` is the id of a conversation of the caller's scope. It is left out, `but_first` so many turns."""
    check_limit(limit)
    if not query.strip():
        raise Invalid("The query is empty.")
    if len(query) > limits.QUERY_CHARS:
        raise Invalid(f"A query has at most {limits.QUERY_CHARS} characters; this one has {len(query)}.")
    only = Filter(
        caller.scopes,
        -math.inf if since is None else since,
        math.inf if until is None else until,
        conversation_ref(caller.scope, other_than) if other_than else "",
        but_first,
    )
    if only.since > only.until:
        raise Invalid("since is later than until.")
    user, now = recall.context.store.user(caller.owner), recall.context.clock()
    account = await user.account()
    if not account.switches.chat_history or account.created_at is None:
        return []
    parsed = parse_query(query, now, timezone)
    matches = await recall.find(account, parsed, await recall.meaning(parsed), only, limit)
    if not matches:
        return []
    stored, facts = await asyncio.gather(turns_at(user, [(each.ref, each.turn) for each in matches]), user.facts())

    def confirm() -> list[Finding]:
        outdated = Outdated([fact for fact in facts if fact.scope in caller.scopes], now)
        found = []
        for match in matches:
            held = stored.get((match.ref, match.turn))
            if held and held.conversation.scope in caller.scopes:
                found.append(_confirmed(match, held.conversation, held.turn, outdated, account.switches))
        return [each for each in found if each]

    return await asyncio.to_thread(confirm)


def _confirmed(
    match: Match, conversation: Conversation, turn: Turn, outdated: Outdated, switches: Switches
) -> Finding | None:
    """None unless the store still holds the very text that was matched."""
    said = searchable(conversation, match.turn, turn)
    if match.place >= len(said) or fingerprint([said[match.place].text]) != match.fingerprint:
        return None
    conversation = permitted(conversation, switches)
    message, title = said[match.place], shown_title(conversation, outdated)
    if not message.id:
        shown = entry(conversation, outdated)
        if not (text := "\n".join(filter(None, (shown.title, shown.summary, *shown.snippets))) or title):
            return None
        hit = Hit("summary", conversation.id, title, None, None, text, message.created_at, match.score, False)
        return Finding(hit, match, Line(message, text, False), None)

    def line(each: Message, passage: int) -> Line:
        parts = split(each.text)
        number = min(passage, len(parts) - 1)
        text = parts[number]
        return Line(each, text, outdated.states_past_fact(replace(each, text=text), conversation.id), number)

    own = line(message, match.passage)
    other = said[1] if match.place == 0 and len(said) > 1 else said[0]
    hit = Hit(
        type="message",
        conversation_id=conversation.id,
        title=title,
        message_id=message.id,
        role=message.role,
        text=message.text,
        created_at=message.created_at,
        score=match.score,
        outdated=own.outdated,
    )
    return Finding(hit, match, own, None if other is message else line(other, 0 if match.place else match.next_passage))


def shown_title(conversation: Conversation, outdated: Outdated) -> str | None:
    current = outdated.heading(conversation)
    return current.title or (current.summary and current.summary.title) or None
