"""The worker model reads a conversation's new turns, and proposes a title, a summary and changes of facts."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from prompt_layers.language import loading
from prompt_layers.operations.facts.revising import read_facts
from prompt_layers.operations.facts.revisions import Revision, apply_revisions
from prompt_layers.operations.job_results.conversations import Derived, mark_done, save_derived
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Conversation, Message, Summary, Turn
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs.digest import PAUSE_SECONDS
from workers.jobs.lists import work_through
from workers.model import excerpt as excerpts
from workers.model import proposals
from workers.model.client import NoAnswer, OverBudget, WorkerModel
from workers.model.excerpt import Excerpt
from workers.model.prose import checked_summary, checked_title

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

ATTEMPTS = 3
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class _Accepted:
    """What passed the checks, of one answer."""

    revisions: Sequence[Revision] = ()
    title: str = ""
    summary: str = ""


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    task = Task(user.keys.uid, "model")
    over_budget = []

    async def step(ref: str) -> bool:
        try:
            return await _propose(job_context, user, task, hurried, ref)
        except OverBudget:
            over_budget.append(ref)
            await job_context.tasks.postpone(task, ref, tomorrow(job_context.memory.clock()))
            return False

    return await work_through(job_context, task, step, hurried=hurried) and not over_budget


def tomorrow(now: float) -> float:
    return (now // _DAY + 1) * _DAY


async def read_excerpt(user: UserStore, account: Account, conversation: Conversation, start: int, stop: int) -> Excerpt:
    stop = min(start + excerpts.TURNS, stop)
    turns = await user.turns(conversation.ref, max(start - 1, 0), stop)
    before = turns.pop(0) if start and turns else None
    return await asyncio.to_thread(excerpts.take_excerpt, conversation, start, turns, before, account)


def _readable(conversation: Conversation) -> int:
    """The analyzer reads first: it finds role play, and makes the guesses that the model improves on."""
    return min(conversation.turns, conversation.progress.analysed)


async def _propose(job_context: JobContext, user: UserStore, task: Task, hurried: bool, ref: str) -> bool:
    account = await user.account()
    conversation = await user.conversation(ref)
    now = job_context.memory.clock()
    is_read = conversation is None or conversation.progress.modelled >= _readable(conversation)
    if not job_context.model or not conversation or not account.switches.chat_history or is_read:
        await mark_done(user, account, ref, conversation, "model")
        return False
    if not hurried and 0 <= now - conversation.updated_at < PAUSE_SECONDS - 5:
        await job_context.tasks.postpone(task, ref, conversation.updated_at + PAUSE_SECONDS)
        return False

    excerpt = await read_excerpt(user, account, conversation, conversation.progress.modelled, _readable(conversation))
    accepted = await _ask(job_context.model, user, account, excerpt, now) if excerpt.is_worth_a_call else _Accepted()
    # Only the write is repeated if something comes between, never the paid call.
    more, failures = await retrying(functools.partial(_write, job_context, user, account, excerpt, accepted))
    if more and accepted is None and not hurried:
        await job_context.tasks.postpone(task, ref, now + 60 * 5 ** (max(failures, 1) - 1))
        return False
    return more


async def _ask(model: WorkerModel, user: UserStore, account: Account, excerpt: Excerpt, now: float) -> _Accepted | None:
    """None if the call failed. Raises `OverBudget`."""
    analyzer = await loading.analyzer()
    stored = await user.facts() if excerpt.wants_facts else []
    touchable = excerpts.touchable(stored, account, excerpt.conversation.scope, now)
    shown = await asyncio.to_thread(excerpts.likeliest, touchable, excerpt, analyzer)
    wanted = ("facts", "title", "summary", "retire")
    values = excerpts.template_values(excerpt, shown, user.config.extract_for(user.owner.app))
    try:
        answer = await model.ask(excerpts.TEMPLATE, wanted, **values)
    except OverBudget:
        raise
    except NoAnswer:
        return None
    revisions = await asyncio.to_thread(
        proposals.revisions, answer, proposals.Reading(excerpt, shown, stored, now, analyzer)
    )
    title, summary = await asyncio.to_thread(_heading, excerpt, answer, analyzer)
    return _Accepted(revisions, title, summary)


def _heading(excerpt: Excerpt, answer: dict[str, object], analyzer: "Analyzer") -> tuple[str, str]:
    known = excerpt.conversation.summary
    # A conversation without snippets holds only instructions, small talk or private matters.
    if not known or not known.snippets:
        return "", ""
    said = [*filter(None, [known.title, known.text]), *excerpt.messages]
    replies = [each.reply for each in excerpt.shown if each.reply]
    title = "" if excerpt.conversation.title else checked_title(answer.get("title"), said, replies, analyzer)
    summary = answer.get("summary")
    # A repaired answer does not show that its last value was cut off.
    if list(answer)[-1] == "summary" and not str(summary).endswith((".", "!", "。", "।")):
        return title, ""
    return title, checked_summary(summary, said, replies, analyzer)


async def _write(
    job_context: JobContext, user: UserStore, read: Account, excerpt: Excerpt, accepted: _Accepted | None
) -> tuple[bool, int]:
    """Returns whether more is left, and the failures so far."""
    account = await user.account()
    conversation = await user.conversation(excerpt.conversation.ref)
    if conversation is None or conversation.progress.modelled != excerpt.start:
        return conversation is not None, 0
    # What the model was shown may have been deleted or edited while it answered.
    turns = await user.turns(conversation.ref, excerpt.start, excerpt.stop)
    if account.generation != read.generation or _said(turns) != _said(excerpt.turns):
        return True, 0

    progress = conversation.progress
    facts = None
    summary = None
    if accepted is None:
        failures = min(progress.model_failures + 1, ATTEMPTS)
        # Once given up, a conversation's later messages get one try each time, until a call succeeds.
        modelled = conversation.turns if failures == ATTEMPTS else excerpt.start
        progress = replace(progress, model_failures=failures, modelled=modelled)
    else:
        failures = 0 if excerpt.is_worth_a_call else progress.model_failures
        progress = replace(progress, modelled=excerpt.stop, model_failures=failures)
        if accepted.revisions:
            facts = await read_facts(job_context.memory, account)
            keep_stated = job_context.memory.config.on_conflict == "refuse"
            apply_revisions(facts, accepted.revisions, conversation.scope, keep_stated=keep_stated)
        if conversation.edits == excerpt.conversation.edits:
            summary = _summary(conversation.summary, accepted)
    more = bool(excerpt.turns) and progress.modelled < _readable(conversation)
    await save_derived(user, account, conversation, "model", Derived(progress, not more, summary, facts))
    return more, progress.model_failures


def _summary(known: Summary | None, accepted: _Accepted) -> Summary | None:
    if known is None or not (accepted.title or accepted.summary):
        return None
    if accepted.title:
        known = replace(known, title=accepted.title, by_model=True)
    return replace(known, text=accepted.summary or known.text)


def _said(turns: Sequence[Turn]) -> list[Message]:
    return [message for turn in turns for message in turn.messages if message.role == "user"]
