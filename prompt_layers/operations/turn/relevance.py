"""Choosing the history and the facts that bear on a conversation's opening."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from prompt_layers import limits
from prompt_layers.language import masking
from prompt_layers.operations.conversations.stored_form import for_storage
from prompt_layers.operations.turn.questions import Question, question_in
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt.layer import Excerpt, LayerInput, Relevance, SharedFact
from prompt_layers.prompt.quoting import QuoteRules
from prompt_layers.records import Conversation, Fact, Owner
from prompt_layers.search.query import Filter, Match, Meaning
from prompt_layers.search.service import SearchService
from prompt_layers.store.search import turns_at
from prompt_layers.store.timeouts import chat_timeouts

if TYPE_CHECKING:
    from prompt_layers.search.segment import Part

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.3
"""For the index and the facts' vectors. Then the turn goes without, and they go on loading for the next one."""
PREVIEW_SECONDS = 20
"""A preview shows what a turn gets once the caches are full."""
_EMBEDDING_SHARE = 0.7
"""Of the wait. Past it the words decide alone, or a slow embeddings server would hold up every turn."""
_HITS = 24
_FACT_BYTES_A_TOKEN = 3
_FACT_SHARE = 0.4
"""Facts that need no more of the budget than this all fit, so they need no order."""

_Opening = asyncio.Task[tuple[Question, Meaning | None]]


async def choose(given: TurnInput, layers: LayerInput, conversation: Conversation) -> Relevance:
    search = given.search
    switches = layers.account.switches
    has_history = layers.material.usage.conversations > bool(conversation.revision)
    wants_history = given.recalls and switches.chat_history and has_history
    facts = _facts_to_order(layers, given.budget.memory) if switches.saved_memory else []
    shared = _shared_to_order(layers, given.budget.memory)
    if search is None or not layers.opening.strip() or not (wants_history or facts or shared):
        return Relevance()

    seconds = PREVIEW_SECONDS if given.preview else WAIT_SECONDS
    only = Filter(layers.scopes, other_than=conversation.ref)
    opening = asyncio.create_task(_read_opening(given, search, layers, _EMBEDDING_SHARE * seconds))

    async def load_index() -> "Sequence[Part]":
        if not wants_history:
            return ()
        if not search.uses_milvus:
            # A later turn needs no more than its opening did, so it finds ready what came too late for that.
            began = layers.now if conversation.live_from is None else conversation.created_at
            return await search.local_parts(layers.account, as_of=began)
        question, meaning = await opening
        if not (question.has_topic or question.looks_back):
            return ()
        return await search.parts(layers.account, question.query, meaning, only, _HITS)

    # Each counts if it is in time: facts that are embedded for the first time must not cost the history.
    index = asyncio.create_task(load_index())
    closeness = asyncio.create_task(_fact_closeness(search, layers.account.owner, facts, shared, opening))
    index.add_done_callback(_log_failure)
    closeness.add_done_callback(_log_failure)
    await asyncio.wait([index, closeness], timeout=seconds)
    if not _succeeded(index):
        return Relevance((), closeness.result() if _succeeded(closeness) else {}, is_complete=False)

    # The rest has no deadline. A busy process would miss any, and then do the same work again at each turn.
    excerpts = asyncio.create_task(_excerpts(given, search, layers, index.result(), only, opening))
    excerpts.add_done_callback(_log_failure)
    await asyncio.wait([excerpts])
    return Relevance(
        excerpts.result() if _succeeded(excerpts) else (),
        closeness.result() if _succeeded(closeness) else {},
        is_complete=_succeeded(excerpts) and _succeeded(closeness),
    )


async def _fact_closeness(
    search: SearchService, user: Owner, facts: Sequence[Fact], shared: Mapping[str, list[SharedFact]], opening: _Opening
) -> Mapping[str, float]:
    _, meaning = await opening
    if not meaning:
        return {}
    found = await search.fact_closeness(user, facts, meaning) if facts else {}
    for team, team_facts in shared.items():
        owner = Owner(user.app, team, is_team=True)
        by_id = await search.fact_closeness(owner, [each.fact for each in team_facts], meaning)
        found |= {each.ref: by_id.get(each.fact.id, 0) for each in team_facts}
    return found


def _succeeded(work: asyncio.Task[object]) -> bool:
    return work.done() and not work.cancelled() and work.exception() is None


def _log_failure(work: asyncio.Task[object]) -> None:
    if not work.cancelled() and (error := work.exception()):
        log.warning("The search for an opening failed: %s", type(error).__name__)


def _facts_to_order(layers: LayerInput, budget: int) -> list[Fact]:
    active = [
        fact for fact in layers.material.facts if fact.scope in layers.scopes and fact.status(layers.now) == "active"
    ]
    return active if _need_order(active, budget) else []


def _shared_to_order(layers: LayerInput, budget: int) -> dict[str, list[SharedFact]]:
    """By team."""
    found: dict[str, list[SharedFact]] = {}
    if _need_order([each.fact for each in layers.shared], budget // 2):
        for each in layers.shared:
            found.setdefault(each.team, []).append(each)
    return found


def _need_order(facts: Sequence[Fact], budget: int) -> bool:
    size = sum(len(fact.text.encode(errors="replace")) + len("(guess, 2025-03-31)") for fact in facts)
    return size / _FACT_BYTES_A_TOKEN > _FACT_SHARE * budget


async def _read_opening(
    given: TurnInput, search: SearchService, layers: LayerInput, seconds: float
) -> tuple[Question, Meaning | None]:
    def read() -> Question:
        return question_in(masking.mask(for_storage(layers.opening)), layers.now, given.request.client.timezone)

    question = await asyncio.to_thread(read) if len(layers.opening) > limits.QUERY_CHARS else read()
    if question.has_topic and search.embedder and (search.embedder.ready or given.preview):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return question, await search.meaning(question.query)
    return question, None


async def _excerpts(
    given: TurnInput,
    search: SearchService,
    layers: LayerInput,
    parts: "Sequence[Part]",
    only: Filter,
    opening: _Opening,
) -> list[Excerpt]:
    question, meaning = await opening
    if not parts or not (question.has_topic or question.looks_back):
        return []
    matches = await search.rank(parts, question.query, meaning, only, _HITS)
    if not matches:
        return []
    from prompt_layers.operations.turn import related_excerpts  # It needs numpy, which the search has loaded.

    by_turn: dict[tuple[str, int], list[Match]] = {}
    for each in matches:
        by_turn.setdefault((each.ref, each.turn), []).append(each)
    with chat_timeouts():
        stored = await turns_at(given.user, list(by_turn))
    found = []
    for place, (conversation, turn, entry) in stored.items():
        if given.effect:
            turn, entry = given.effect.turn_after(*place, turn, entry)
        if conversation.scope in layers.scopes:
            usable = entry if conversation.embedder == search.index_name else b""
            found.append(related_excerpts.FoundTurn(conversation, turn, usable, by_turn[place]))
    rules = QuoteRules(layers.outdated, layers.account.switches.allow_sensitive)
    return await asyncio.to_thread(related_excerpts.excerpts_of, found, question, meaning, rules)
