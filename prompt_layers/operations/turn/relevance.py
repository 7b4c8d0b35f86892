"""Choosing the history and the facts that bear on a conversation's opening."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prompt_layers.language import masking
from prompt_layers.operations.conversations.stored_form import for_storage
from prompt_layers.operations.turn import related_excerpts
from prompt_layers.operations.turn.questions import Question, question_in
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt.layer import Excerpt, LayerInput, Relevance, SharedFact
from prompt_layers.prompt.quoting import QuoteRules
from prompt_layers.records import Conversation, Fact, Owner
from prompt_layers.search.query import Filter, Match, Meaning
from prompt_layers.search.service import SearchService
from prompt_layers.store.user import Window

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.3
"""Then the turn goes without. The search goes on, and fills the caches for the next turn."""
PREVIEW_SECONDS = 20
"""A preview shows what a turn gets once the caches are full."""
_EMBEDDING_SHARE = 0.7
"""Of the wait. Past it the words decide alone, or a slow embeddings server would hold up every turn."""
_QUEUE_SHARE = 0.5
"""Of the wait. A search that would start later is not started: it would end too late, and make others late too."""
_HITS = 24
_FACT_BYTES_A_TOKEN = 3
_FACT_SHARE = 0.4
"""Facts that need no more of the budget than this all fit, so they need no order."""


class _Wanted(NamedTuple):
    history: bool
    facts: list[Fact]
    shared: dict[str, list[SharedFact]]


async def choose(given: TurnInput, layers: LayerInput, conversation: Conversation) -> Relevance:
    search = given.search
    switches = layers.account.switches
    has_history = layers.material.usage.conversations > bool(conversation.revision)
    wants_history = given.recalls and switches.chat_history and has_history
    facts = _facts_to_order(layers, given.budget.memory) if switches.saved_memory else []
    shared = _shared_to_order(layers, given.budget.memory)
    if search is None or not layers.opening.strip() or not (wants_history or facts or shared):
        return Relevance()

    wanted = _Wanted(wants_history, facts, shared)
    if given.preview:
        return await _search(given, search, layers, conversation, wanted, PREVIEW_SECONDS)
    began = time.monotonic()
    try:
        await asyncio.wait_for(search.openings.acquire(), _QUEUE_SHARE * WAIT_SECONDS)
    except TimeoutError:
        return Relevance(is_complete=False)
    try:
        return await _search(given, search, layers, conversation, wanted, WAIT_SECONDS - (time.monotonic() - began))
    finally:
        search.openings.release()


async def _search(
    given: TurnInput,
    search: SearchService,
    layers: LayerInput,
    conversation: Conversation,
    wanted: _Wanted,
    seconds: float,
) -> Relevance:
    wants_history, facts, shared = wanted
    opening = asyncio.create_task(_read_opening(given, search, layers, _EMBEDDING_SHARE * seconds))

    async def related() -> Sequence[Excerpt]:
        if not wants_history:
            return ()
        (question, meaning), _ = await asyncio.gather(opening, search.load(layers.account))
        if not question.has_topic and not question.looks_back:
            return ()
        only = Filter(layers.scopes, other_than=conversation.ref)
        matches = await search.find(layers.account, question.query, meaning, only, _HITS)
        return await _excerpts(given, search, layers, question, meaning, matches) if matches else ()

    async def fact_closeness() -> Mapping[str, float]:
        _, meaning = await opening
        if not meaning:
            return {}
        found = dict(await search.fact_closeness(layers.account.owner, facts, meaning)) if facts else {}
        for team, team_facts in shared.items():
            owner = Owner(layers.account.owner.app, team, is_team=True)
            by_id = await search.fact_closeness(owner, [each.fact for each in team_facts], meaning)
            found |= {each.ref: by_id.get(each.fact.id, 0) for each in team_facts}
        return found

    # Each counts if it is in time: facts that are embedded for the first time must not cost the history.
    excerpts = asyncio.create_task(related())
    closeness = asyncio.create_task(fact_closeness())
    excerpts.add_done_callback(_log_failure)
    closeness.add_done_callback(_log_failure)
    await asyncio.wait([excerpts, closeness], timeout=seconds)
    return Relevance(
        excerpts.result() if _succeeded(excerpts) else (),
        closeness.result() if _succeeded(closeness) else {},
        is_complete=_succeeded(excerpts) and _succeeded(closeness),
    )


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

    question = await asyncio.to_thread(read)
    if question.has_topic and search.embedder and (search.embedder.ready or given.preview):
        with contextlib.suppress(TimeoutError):
            return question, await asyncio.wait_for(search.meaning(question.query), seconds)
    return question, None


async def _excerpts(
    given: TurnInput,
    search: SearchService,
    layers: LayerInput,
    question: Question,
    meaning: Meaning | None,
    matches: Sequence[Match],
) -> list[Excerpt]:
    by_turn: dict[Window, list[Match]] = {}
    for each in matches:
        by_turn.setdefault(Window(each.ref, each.turn, each.turn + 1), []).append(each)
    conversations, stored = await asyncio.gather(
        given.user.conversations(list({each.ref for each in matches})),
        given.user.windows(list(by_turn), vectors=True),
    )
    by_ref = {each.ref: each for each in conversations if each.scope in layers.scopes}
    found = []
    for (window, hits), (turns, entries) in zip(by_turn.items(), stored, strict=True):
        if turns and (conversation := by_ref.get(window.ref)):
            entry = entries[0] if entries and conversation.embedder == search.index_name else b""
            found.append(related_excerpts.FoundTurn(conversation, turns[0], entry, hits))
    rules = QuoteRules(layers.outdated, layers.account.switches.allow_sensitive)
    return await asyncio.to_thread(related_excerpts.excerpts_of, found, question, meaning, rules)
