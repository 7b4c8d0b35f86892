"""The work that follows every turn: summarise and extract by rule, in one write, then hand over to slower jobs."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.facts.ledger import Ledger
from prompt_layers.records import Fact, Summary, Turn
from prompt_layers.store.tasks import BATCH_SECONDS, Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import extract
from workers.jobs.edits import Survivors
from workers.jobs.lists import work_through
from workers.jobs.summarise import updated_summary

PAUSE_SECONDS = 180
"""The worker model reads a conversation once it has been silent for so long."""
_TURNS = 100
_CHARACTERS = 100_000


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    step = functools.partial(_digest, job_context, user, hurried)
    return await work_through(job_context, Task(user.keys.uid, "digest"), step, hurried=hurried)


async def _digest(job_context: JobContext, user: UserStore, hurried: bool, ref: str) -> bool:
    account, now = await user.account(), job_context.memory.clock()
    change = user.change(account)
    if (conversation := await user.conversation(ref)) is None:
        change.settle(ref, 0)
        await change.commit()
        return False

    progress = conversation.progress
    start = min(progress.summarised, progress.extracted)
    turns = _slice(await user.turns(ref, start, min(start + _TURNS, conversation.turns)))
    stop = start + len(turns)
    survivors = Survivors.among(conversation, await user.turns(ref)) if progress.edits != conversation.edits else None

    def derive() -> tuple[Summary, list[Fact]]:
        unsummarised, unextracted = turns[progress.summarised - start :], turns[progress.extracted - start :]
        summary = updated_summary(conversation, unsummarised, account.switches, survivors)
        return summary, extract.by_rule(conversation, unextracted, account.switches)

    summary, facts = await asyncio.to_thread(derive)
    if facts or survivors:
        known = await user.facts()
        ledger = Ledger(known, now)
        if survivors:
            extract.drop_edited(ledger, conversation, survivors)
        await asyncio.to_thread(extract.file, ledger, facts, account, job_context.memory)
        extract.write(change, ledger, known)

    # Written even if it reads the same: this also moves the conversation up among the recent ones.
    change.set_summary(conversation, summary)
    reached = replace(
        progress,
        summarised=max(stop, progress.summarised),
        extracted=max(stop, progress.extracted),
        edits=conversation.edits,
    )
    change.advance(conversation, reached)
    change.note_age(conversation)
    more = bool(turns) and stop < conversation.turns
    if not more:
        change.settle(ref, conversation.revision)
        if job_context.search.index_name is not None:
            # Whoever is in a hurry goes on to the index job at once, and no worker need be woken for it.
            change.hand_over(ref, "index", now + (BATCH_SECONDS if hurried else 0))
        if job_context.model and progress.modelled < conversation.turns:
            change.hand_over(ref, "model", max(now, min(conversation.updated_at, now) + PAUSE_SECONDS))
    await change.commit()
    return more


def _slice(turns: Sequence[Turn]) -> Sequence[Turn]:
    size = 0
    for count, turn in enumerate(turns, 1):
        size += sum(len(message.text) for message in turn.messages if message.role == "user")
        if size >= _CHARACTERS:
            return turns[:count]
    return turns
