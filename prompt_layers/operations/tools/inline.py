"""Recall for a model without tools: what clearly bears on the latest message is attached to it."""

import asyncio

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.language import speech
from prompt_layers.language.search_rules import language
from prompt_layers.language.words import fold
from prompt_layers.operations.conversations.search import Finding, find
from prompt_layers.operations.tools.excerpts import exchanges_of, render_exchanges
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.search.query import Match, Query, parse_query, topic_terms
from prompt_layers.search.service import SearchService
from prompt_layers.store.timeouts import chat_timeouts
from prompt_layers.zones import zone_of

EXCHANGES = 3
TOKENS = 600
WAIT_SECONDS = 2.5
"""A large history that is not in the cache takes longer. The turn then goes without, and the cache fills meanwhile."""


async def inline_recall(recall: SearchService, caller: Caller, turn: OpenTurn) -> str:
    if not turn.switches.chat_history or turn.forgets or not turn.said.strip():
        return ""
    with chat_timeouts():  # the task inherits them
        work = asyncio.create_task(_recalled(recall, caller, turn))
    work.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.wait_for(asyncio.shield(work), WAIT_SECONDS)
    except TimeoutError:
        return ""


async def _recalled(recall: SearchService, caller: Caller, turn: OpenTurn) -> str:
    timezone = turn.request.client.timezone
    text = await asyncio.to_thread(_question, turn)
    query, looks_back = (
        parse_query(text, recall.context.clock(), timezone),
        bool(language().looks_back.search(fold(text))),
    )
    if not text or not (topic_terms(fold(text)) or looks_back):
        return ""
    found = await find(recall, caller, text, limit=4 * EXCHANGES, timezone=timezone, other_than=turn.conversation_id)
    clear = [each for each in found if clearly_matches(each.match, query, looks_back) and _holds(each)]
    if not clear:
        return ""
    exchanges = exchanges_of(clear, zone_of(timezone))[:EXCHANGES]
    tokens = min(TOKENS, turn.window // 8) if turn.window else TOKENS
    return await asyncio.to_thread(render_exchanges, recall.context, "recall/inline", exchanges, tokens)


def _question(turn: OpenTurn) -> str:
    """Of a long message, what the user wrote around the pasted part."""
    text = turn.message.text
    if len(text) > limits.QUERY_CHARS // 2:
        text = speech.own_words(text).strip() or text
    half = limits.QUERY_CHARS // 2 - 1
    return (text if len(text) <= limits.QUERY_CHARS else f"{text[:half]} {text[-half:]}").strip()


def clearly_matches(match: Match, query: Query, looks_back: bool) -> bool:
    """A message that refers to the past needs less evidence than one that merely resembles it."""
    if query.browses:
        return looks_back
    evidence = match.closeness + match.coverage / 2
    return match.identifier or evidence >= (0.5 if looks_back else 0.7)


def _holds(finding: Finding) -> bool:
    """The model did not ask for this, so it is not given what has since been corrected."""
    return not (finding.line.outdated or (finding.neighbour and finding.neighbour.outdated))
