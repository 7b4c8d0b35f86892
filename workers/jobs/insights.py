"""A user's insights, made anew in each scope from a bounded sample of their summaries."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from prompt_layers.language import loading
from prompt_layers.operations.job_results.insights import save_insights
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Citation, Conversation, Insight
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs.catch_up import catch_up
from workers.model.client import NoAnswer
from workers.model.prose import insight_sentence
from workers.themes.clusters import LEAST_CONVERSATIONS
from workers.themes.discover import LONGEST_PAUSE, Theme, discover
from workers.themes.notes import Said, evenly, take_notes
from workers.themes.wording import as_insights, describe

CONVERSATIONS = 1_200
NOTES = 2_000
"""Clustering takes time and memory by the square of this."""

Described = Mapping[str, Sequence[tuple[Theme, str]]]


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    """Does nothing for a user whose insights are up to date, so a task that is delivered twice costs nothing."""
    made_at = await job_context.worker_state.entry("fresh", user.keys.uid)
    if made_at is None or not (hurried or made_at <= due_before(job_context)):
        return False
    if not hurried and await catch_up(job_context, user, ("digest",)):
        return True
    return await remake(job_context, user, hurried=hurried)


def due_before(job_context: JobContext) -> float:
    """A little short of the full period: last week's run ended some minutes after this one starts."""
    period = job_context.memory.config.insights_every_days * 86_400
    return job_context.memory.clock() - period + min(period / 2, 12 * 3_600)


async def remake(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    """True if a deletion came between, so that nothing was written."""
    account = await user.account()
    conversations: list[Conversation] = []
    if _allowed(account) and await user.conversation_count() >= LEAST_CONVERSATIONS:
        conversations = await user.all_conversations()
    by_scope: dict[str, list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        by_scope[conversation.scope].append(conversation)

    described = {}
    for scope, scoped in by_scope.items():
        if len(scoped) >= LEAST_CONVERSATIONS:
            dismissed = await user.dismissed()
            said = _snippets(_sample(scoped, dismissed), dismissed)
            encoder = (await loading.analyzer()).encoder
            notes = await asyncio.to_thread(take_notes, said, encoder, allow_sensitive=account.switches.allow_sensitive)
            themes = await asyncio.to_thread(discover, notes, encoder, job_context.memory.clock(), dismissed)
            described[scope] = await _describe(job_context, themes, account)
    return not await retrying(functools.partial(_write, job_context, user, account, described, conversations))


def _allowed(account: Account) -> bool:
    return account.switches.chat_history and account.switches.infer


def _sample(conversations: Sequence[Conversation], dismissed: Collection[Citation]) -> list[Conversation]:
    """The newest, an even share of the older ones, and some that a deleted insight would be known again by."""
    newest_first = sorted(conversations, key=lambda each: -each.updated_at)
    half, cited = CONVERSATIONS // 2, {citation.conversation_id for citation in dismissed}
    older = newest_first[half:]
    chosen = (*newest_first[:half], *evenly(older, half), *evenly([c for c in older if c.id in cited], half // 2))
    return list({each.ref: each for each in chosen}.values())


def _snippets(sample: Sequence[Conversation], dismissed: Collection[Citation]) -> list[Said]:
    refused: list[Said] = []
    others: list[Said] = []
    for conversation in sample:
        for snippet in conversation.summary.snippets if conversation.summary else ():
            is_refused = Citation(conversation.id, snippet.message_id) in dismissed
            (refused if is_refused else others).append((conversation.id, snippet))
    refused = evenly(refused, NOTES // 5)
    return refused + evenly(others, NOTES - len(refused))


async def _describe(job_context: JobContext, themes: Sequence[Theme], account: Account) -> list[tuple[Theme, str]]:
    lax, model = account.switches.allow_sensitive, job_context.model
    described = []
    for theme in themes:
        if not (text := describe(theme, job_context.memory.templates, allow_sensitive=lax)):
            continue
        try:
            text = (model and await insight_sentence(model, theme, allow_sensitive=lax)) or text
        except NoAnswer:
            model = None
        described.append((theme, text))
    return described


async def _write(
    job_context: JobContext, user: UserStore, read: Account, described: Described, conversations: Sequence[Conversation]
) -> bool:
    # A fact that was saved meanwhile is no reason to cluster again. A deletion is.
    account = await user.account()
    if account.generation != read.generation:
        return False
    previous = await user.insights() if _allowed(account) else []
    made = [insight for scope, themes in described.items() for insight in as_insights(themes, scope, previous)]
    made += _outliving(previous, made, conversations, job_context.memory.clock())
    # Insights that were made while summaries waited for the encoder are made again at the next run.
    complete = all(each.progress.summarised >= each.turns for each in conversations)
    await save_insights(user, replace(account, sequence=read.sequence), made, previous, complete=complete)
    return True


def _outliving(
    previous: Sequence[Insight], made: Sequence[Insight], conversations: Sequence[Conversation], now: float
) -> list[Insight]:
    """Those that were not found again only because their messages have gone for their age."""
    archived = {(each.scope, each.id) for each in conversations if each.archived}
    covered = {(insight.scope, source.conversation_id) for insight in made for source in insight.sources}
    renewed, found = {insight.id for insight in made}, []
    for insight in previous:
        sources = {(insight.scope, source.conversation_id) for source in insight.sources}
        if insight.id not in renewed and 2 * len((sources & archived) - covered) > len(sources):
            found.append(replace(insight, ongoing=insight.ongoing and now - insight.last_seen <= LONGEST_PAUSE))
    return found
