"""Storing what a job has derived from a conversation, in one write with the record of how far it has read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
        text = derived.summary.text if job == "model" else _surviving_text(conversation)
        change.set_summary(conversation, replace(derived.summary, text=text))
    change.advance(conversation, derived.progress)
    change.note_age(conversation)
    if derived.finished:
        change.settle(conversation.ref, conversation.revision, job)
        for next_job, at in derived.next_jobs.items():
            change.hand_over(conversation.ref, next_job, at)
    await change.commit()


def _surviving_text(conversation: Conversation) -> str:
    """The worker model's summary outlives new turns and the archiving of all, but may speak of what an edit took."""
    is_edited = conversation.progress.edits != conversation.edits and conversation.archived < conversation.turns
    return "" if is_edited or conversation.summary is None else conversation.summary.text


async def mark_unread(user: UserStore, account: Account, conversation: Conversation) -> None:
    """Has the worker model read it again. It is due since its last message, so older ones are read first."""
    change = user.change(account)
    change.advance(conversation, replace(conversation.progress, modelled=conversation.archived, model_failures=0))
    job: Kind = "digest" if conversation.progress.analysed < conversation.turns else "model"
    change.hand_over(conversation.ref, job, conversation.updated_at)
    await change.commit()


async def mark_done(user: UserStore, account: Account, ref: str, conversation: Conversation | None, job: Kind) -> None:
    """Takes a conversation off the job's list, unless it has changed since it was read. None: it is gone."""
    change = user.change(account)
    change.settle(ref, conversation.revision if conversation else 0, job)
    await change.commit()
