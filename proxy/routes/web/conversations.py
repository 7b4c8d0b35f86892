"""The list of conversations, its search, and a transcript."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.language import words
from prompt_layers.language.keywords import content_terms
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.conversations.search import Finding, Hit, find
from prompt_layers.operations.turn import reply_sources
from prompt_layers.records import Message
from proxy.routes.web import matches
from proxy.routes.web.empty_views import why_empty
from proxy.routes.web.visit import Visit

_CONVERSATIONS = 30
_HITS = 20
_MESSAGES_A_PAGE = 200
_CHARS_A_PAGE = 200_000


class ShownHit(NamedTuple):
    hit: Hit
    offset: int
    """Of the best match in its text."""
    terms_held: int


async def show_list(visit: Visit) -> Response:
    if asked := (visit.query("q") or "").strip():
        return await _show_hits(visit, asked)
    after = visit.query("after")
    try:
        page = await transcripts.list_conversations(visit.context, visit.caller, limit=_CONVERSATIONS, after=after)
    except Invalid:
        after = None  # The conversation that ended the page before has been deleted.
        page = await transcripts.list_conversations(visit.context, visit.caller, limit=_CONVERSATIONS)
    titles = await transcripts.titles_or_openings(visit.context, visit.caller, page.items)
    return await visit.show(
        "conversations",
        asked="",
        page=page,
        is_first=not after,
        titles=titles,
        why=None if page.items else await why_empty(visit, "conversations"),
        switches=(await visit.context.store.user(visit.caller.owner).account()).switches,
    )


async def _show_hits(visit: Visit, asked: str) -> Response:
    try:
        found = await find(visit.services.recall, visit.caller, asked, limit=_HITS, timezone=str(visit.zone))
    except Invalid as error:
        return await visit.show("conversations", error=error, asked=asked, hits=[])
    terms = content_terms(asked)
    hits = await asyncio.to_thread(shown_hits, found, terms)
    why = None if hits else await why_empty(visit, "conversations")
    return await visit.show("conversations", asked=asked, hits=hits, terms=terms, why=why)


def shown_hits(found: Sequence[Finding], terms: frozenset[str]) -> list[ShownHit]:
    """Someone who types words expects the messages with all of them first. The rest keep the search's order."""
    hits = []
    for each in found:
        text = each.hit.text
        held = terms.intersection(words.terms(text))
        hits.append(ShownHit(each.hit, matches.best_offset(text, terms, each.line.number), len(held)))
    return sorted(hits, key=lambda each: each.terms_held < len(terms))


async def show_transcript(visit: Visit) -> Response:
    context = visit.context
    try:
        conversation, messages = await transcripts.get_conversation(context, visit.caller, visit.query("id") or "")
    except NotFound as error:
        return await visit.show("gone", error=error, thing="conversation", why=await why_empty(visit, "conversations"))

    wanted = visit.query("message") or visit.query("from")
    position = next((at for at, message in enumerate(messages) if message.id == wanted), None)
    page = next(each for each in pages_of(messages) if (position or 0) < each.stop or not messages)
    shown = messages[page.start : page.stop]

    records = await reply_sources.records_by_reply(context, visit.caller, conversation)
    reply_ids = [message.id for message in shown if message.id in records]
    sources = await reply_sources.sources_of(context, visit.caller, [records[each] for each in reply_ids])
    return await visit.show(
        "conversation",
        conversation=conversation,
        title=transcripts.title_of(conversation) or next((words.shorten(each.text, 80) for each in messages), None),
        total=len(messages),
        messages=shown,
        earlier=messages[page.start - 1].id if page.start else None,
        later=messages[page.stop].id if page.stop < len(messages) else None,
        message_is_gone=wanted is not None and position is None,
        terms=content_terms((visit.query("q") or "")[: limits.QUERY_CHARS]),
        land_at=None if position is None else _landing(visit, messages[position]),
        sources=dict(zip(reply_ids, sources, strict=True)),
    )


def pages_of(messages: Sequence[Message]) -> list[range]:
    """At least one. Each is short enough to be rendered in a moment."""
    starts = [0]
    chars = 0
    for at, message in enumerate(messages):
        chars += len(message.text)
        if at > starts[-1] and (at - starts[-1] >= _MESSAGES_A_PAGE or chars > _CHARS_A_PAGE):
            starts.append(at)
            chars = len(message.text)
    return list(map(range, starts, [*starts[1:], len(messages)]))


def _landing(visit: Visit, message: Message) -> int | None:
    """The place in the message's text that the address names."""
    given = visit.query("at") or ""
    if not (given.isascii() and given.isdigit() and len(given) < 10):
        return None
    return matches.landing(message.text, int(given))
