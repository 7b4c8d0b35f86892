"""Recall for a model without tools: what clearly bears on the latest message is attached to it."""

import asyncio

from prompt_layers.caller import Caller
from prompt_layers.chat import Lookup
from prompt_layers.language import masking
from prompt_layers.language.words import storable
from prompt_layers.operations.conversations.search import Finding, find
from prompt_layers.operations.tools.excerpts import exchanges_of, render_exchanges
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.operations.turn.questions import Question, question_in
from prompt_layers.prompt.assemble import starts_turn
from prompt_layers.search.query import Match
from prompt_layers.search.service import SearchService
from prompt_layers.store.timeouts import chat_timeouts
from prompt_layers.zones import zone_of

EXCHANGES = 3
TOKENS = 600
WAIT_SECONDS = 2.5
"""A large history that is not in the cache takes longer. The turn then goes without, and the cache fills meanwhile."""

_FOLLOW_UP_WORDS = 4
"""A later message with no more words of substance than these may lean on the turns before it."""
_TURNS_BEFORE = 2
_CHARS_A_TURN = 300
_CLEAR = 0.7
_CLEAR_IF_LOOKING_BACK = 0.5
_CLEAR_IF_FOLLOWING = 1.0
_WHOLE_QUESTION_WORDS = 3
_ALL_WORDS = 0.85
"""A passage that has each word once covers a little less than all of a query."""


async def inline_recall(recall: SearchService, caller: Caller, turn: OpenTurn) -> str:
    if not turn.switches.chat_history or turn.forgets or not turn.said.strip():
        return ""
    with chat_timeouts():  # the task inherits them
        work = asyncio.create_task(_recalled(recall, caller, turn))
    work.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        text, lookups = await asyncio.wait_for(asyncio.shield(work), WAIT_SECONDS)
    except TimeoutError:
        return ""
    turn.lookups.extend(lookups)
    return text


async def _recalled(recall: SearchService, caller: Caller, turn: OpenTurn) -> tuple[str, list[Lookup]]:
    timezone = turn.request.client.timezone
    now = recall.context.clock()

    async def clear_findings(question: Question, needed: float) -> list[Finding]:
        found = await find(
            recall,
            caller,
            question.text,
            limit=4 * EXCHANGES,
            timezone=timezone,
            other_than=turn.conversation_id,
            but_first=turn.turns_out_of_sight,
        )
        return [each for each in found if _clearly_matches(each.match, question, needed) and _holds(each)]

    alone = await asyncio.to_thread(question_in, turn.message.text, now, timezone)
    if not alone.has_topic and not alone.looks_back:
        return "", []
    before = await asyncio.to_thread(_words_before, turn) if alone.query.topic_words <= _FOLLOW_UP_WORDS else ""
    needed = _CLEAR_IF_LOOKING_BACK if alone.looks_back else _CLEAR
    if before and not (alone.looks_back and alone.has_topic):
        clear = await clear_findings(alone, _CLEAR_IF_FOLLOWING)
    else:
        clear = await clear_findings(alone, needed)
    if before and not clear:
        clear = await clear_findings(question_in(f"{before} {alone.text}", now, timezone), needed)
    if not clear:
        return "", []
    exchanges = exchanges_of(clear, zone_of(timezone))[:EXCHANGES]
    tokens = min(TOKENS, turn.window // 8) if turn.window else TOKENS
    return await asyncio.to_thread(render_exchanges, recall.context, "recall/inline", exchanges, tokens)


def _words_before(turn: OpenTurn) -> str:
    """The user's messages before the latest."""
    said = [item.words or "" for item in turn.request.items if starts_turn(item)]
    texts = [masking.mask(storable(text[: 4 * _CHARS_A_TURN])) for text in said[-1 - _TURNS_BEFORE : -1]]
    return " ".join(text[:_CHARS_A_TURN] for text in texts).strip()


def _clearly_matches(match: Match, question: Question, needed: float) -> bool:
    if question.query.browses:
        return question.looks_back
    has_every_word = question.query.topic_words >= _WHOLE_QUESTION_WORDS and match.coverage > _ALL_WORDS
    return match.identifier or has_every_word or match.evidence >= needed


def _holds(finding: Finding) -> bool:
    """The model did not ask for this, so it is not given what has since been corrected."""
    return not (finding.line.outdated or (finding.neighbour and finding.neighbour.outdated))
