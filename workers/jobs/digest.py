"""The work that follows every turn: analyse it, summarise and extract in one write, then hand over to slower jobs."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.facts.drafting import NewFact
from prompt_layers.language import loading
from prompt_layers.operations.facts.revising import read_facts
from prompt_layers.operations.job_results.conversations import Derived, mark_done, save_derived
from prompt_layers.records import Conversation, Summary, Turn
from prompt_layers.store.tasks import BATCH_SECONDS, Kind, Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import extract
from workers.jobs.edits import Survivors
from workers.jobs.lists import work_through
from workers.jobs.reading import read_turns
from workers.jobs.summarise import updated_summary

PAUSE_SECONDS = 180
"""The worker model reads a conversation once it has been silent for so long."""
_TURNS = 40
_CHARACTERS = 20_000


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    step = functools.partial(_digest, job_context, user, hurried)
    return await work_through(job_context, Task(user.keys.uid, "digest"), step, hurried=hurried)


async def _digest(job_context: JobContext, user: UserStore, hurried: bool, ref: str) -> bool:
    account = await user.account()
    conversation = await user.conversation(ref)
    if conversation is None:
        await mark_done(user, account, ref, None, "digest")
        return False

    progress = conversation.progress
    analyzer = await loading.analyzer()
    start = min(progress.summarised, progress.extracted, max(progress.analysed, conversation.archived))
    turns = _slice(await user.turns(ref, start, min(start + _TURNS, conversation.turns)))
    stop = start + len(turns)
    survivors = None
    if progress.edits != conversation.edits:
        survivors = Survivors.among(conversation, await user.turns(ref))

    read = await asyncio.to_thread(read_turns, analyzer, turns, start, progress.role_from)

    def derive() -> tuple[Summary, list[NewFact]]:
        summary = updated_summary(conversation, read, account.switches, survivors, analyzer)
        asked = extract.asked_for(conversation, turns[progress.extracted - start :], account.switches)
        unread = [each for each in read if each.position >= progress.analysed]
        found = asked + extract.guessed(conversation, unread, account.switches)
        return summary, sorted(found, key=lambda each: each.said_at or 0)

    summary, found = await asyncio.to_thread(derive)
    facts = None
    if found or survivors:
        facts = await read_facts(job_context.memory, account)
        if survivors:
            extract.drop_edited(facts.ledger, conversation, survivors)
        await asyncio.to_thread(extract.save_all, facts, found, job_context.memory.config)

    roles = [each.position for each in read if each.analysis.begins_role]
    off_record = [each.position for each in read if each.analysis.is_off_the_record]
    reached = replace(
        progress,
        summarised=max(stop, progress.summarised),
        extracted=max(stop, progress.extracted),
        analysed=max(stop, progress.analysed),
        role_from=_first(progress.role_from, roles),
        off_record_from=_first(progress.off_record_from, off_record),
        edits=conversation.edits,
    )
    more = bool(turns) and stop < conversation.turns
    # The summary is written even if it reads the same, as that moves the conversation up among the recent ones.
    derived = Derived(reached, not more, summary, facts, _next_jobs(job_context, conversation, hurried))
    await save_derived(user, account, conversation, "digest", derived)
    return more


def _first(known: int | None, found: Sequence[int]) -> int | None:
    return min(found, default=None) if known is None else known


def _next_jobs(job_context: JobContext, conversation: Conversation, hurried: bool) -> dict[Kind, float]:
    now = job_context.memory.clock()
    jobs: dict[Kind, float] = {}
    if job_context.search.index_name is not None:
        # A hurried caller goes on to the index job itself, so no worker need be woken for it.
        jobs["index"] = now + (BATCH_SECONDS if hurried else 0)
    if job_context.model and conversation.progress.modelled < conversation.turns:
        jobs["model"] = max(now, min(conversation.updated_at, now) + PAUSE_SECONDS)
    return jobs


def _slice(turns: Sequence[Turn]) -> Sequence[Turn]:
    size = 0
    for count, turn in enumerate(turns, 1):
        size += sum(len(message.text) for message in turn.messages if message.role == "user")
        if size >= _CHARACTERS:
            return turns[:count]
    return turns
