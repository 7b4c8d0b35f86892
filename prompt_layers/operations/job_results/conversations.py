"""Storing what a job has derived from a conversation, in one write with the record of how far it has read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from prompt_layers.operations.facts.revising import UserFacts, write_facts
from prompt_layers.records import Account, Conversation, Progress, Summary
from prompt_layers.store.tasks import Kind
from prompt_layers.store.user import UserStore


@dataclass(frozen=True, slots=True)
class Derived:
    progress: Progress
    finished: bool
    """The job has read every turn, so the conversation leaves its list."""
    summary: Summary | None = None
    facts: UserFacts | None = None
    next_jobs: Mapping[Kind, float] = field(default_factory=dict)
    """The jobs that follow once this one has finished, each with its time."""


async def save_derived(
    user: UserStore, account: Account, conversation: Conversation, job: Kind, derived: Derived
) -> None:
    """Raises `Stale` if a deletion, an edit or another job came after `account` and `conversation` were read."""
    change = user.change(account)
    if derived.facts:
        write_facts(change, derived.facts)
    if derived.summary:
        change.set_summary(conversation, derived.summary)
    change.advance(conversation, derived.progress)
    change.note_age(conversation)
    if derived.finished:
        change.settle(conversation.ref, conversation.revision, job)
        for next_job, at in derived.next_jobs.items():
            change.hand_over(conversation.ref, next_job, at)
    await change.commit()


async def mark_done(user: UserStore, account: Account, ref: str, conversation: Conversation | None, job: Kind) -> None:
    """Takes a conversation off the job's list, unless it has changed since it was read. None: it is gone."""
    change = user.change(account)
    change.settle(ref, conversation.revision if conversation else 0, job)
    await change.commit()
