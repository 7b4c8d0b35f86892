"""The worker model reads a conversation's new messages, and proposes a title and facts."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers.language import speech, words
from prompt_layers.operations.facts.revising import read_facts
from prompt_layers.operations.job_results.conversations import Derived, mark_done, save_derived
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Conversation, Message, Switches, Turn
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import extract
from workers.jobs.digest import PAUSE_SECONDS
from workers.jobs.lists import work_through
from workers.model.client import NoAnswer, OverBudget
from workers.model.prose import checked_title
from workers.summaries.substance import substance

ATTEMPTS = 3
_TURNS = 60
_MESSAGE_CHARS = 1_500
_CALL_CHARS = 6_000
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class _Reading:
    """What one call was shown."""

    conversation: Conversation
    turns: Sequence[Turn]
    texts: Sequence[str]


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    task = Task(user.keys.uid, "model")
    return await work_through(
        job_context, task, functools.partial(_propose, job_context, user, task, hurried), hurried=hurried
    )


def tomorrow(now: float) -> float:
    return (now // _DAY + 1) * _DAY


async def _propose(job_context: JobContext, user: UserStore, task: Task, hurried: bool, ref: str) -> bool:
    account, conversation, now = await user.account(), await user.conversation(ref), job_context.memory.clock()
    start = conversation.progress.modelled if conversation else 0
    if not job_context.model or not conversation or not account.switches.chat_history or start >= conversation.turns:
        await mark_done(user, account, ref, conversation, "model")
        return False
    if not hurried and 0 <= now - conversation.updated_at < PAUSE_SECONDS - 5:
        await job_context.tasks.postpone(task, ref, conversation.updated_at + PAUSE_SECONDS)
        return False

    reading = _read(conversation, await user.turns(ref, start, min(start + _TURNS, conversation.turns)))
    answer: dict[str, object] | None = {}
    wants_facts = any(extract.may_infer(turn, account.switches) for turn in reading.turns)
    if reading.texts and (wants_facts or not conversation.title):
        known = conversation.summary.title if conversation.summary and conversation.summary.by_model else ""
        try:
            answer = await job_context.model.ask(
                "workers/conversation", ("facts", "title"), messages=reading.texts, title=known, wants_facts=wants_facts
            )
        except OverBudget:
            await job_context.tasks.postpone(task, ref, tomorrow(now))
            return False
        except NoAnswer:
            answer = None
    # Only the write is repeated if something comes between, never the paid call.
    more, failures = await retrying(functools.partial(_write, job_context, user, reading, answer))
    if more and answer is None and not hurried:
        await job_context.tasks.postpone(task, ref, now + 60 * 5 ** (max(failures, 1) - 1))
        return False
    return more


def _read(conversation: Conversation, turns: Sequence[Turn]) -> _Reading:
    """As many turns as fit one call. The model sees the user's own words only, so it can repeat nobody else's."""
    texts: list[str] = []
    for count, turn in enumerate(turns, 1):
        own = [
            words.shorten(speech.own_words(each.text), _MESSAGE_CHARS)
            for each in _said([turn])
            if not speech.off_the_record(each.text)
        ]
        texts += [text for text in own if substance(text) >= 0.5]
        if sum(map(len, texts)) >= _CALL_CHARS:
            return _Reading(conversation, turns[:count], texts)
    return _Reading(conversation, turns, texts)


async def _write(
    job_context: JobContext, user: UserStore, reading: _Reading, answer: dict[str, object] | None
) -> tuple[bool, int]:
    """Returns whether more is left, and the failures so far."""
    account, read = await user.account(), reading.conversation
    conversation = await user.conversation(read.ref)
    start = read.progress.modelled
    stop = start + len(reading.turns)
    if conversation is None or conversation.progress.modelled != start:
        return conversation is not None, 0
    # What the model was shown may have been deleted or edited while it answered.
    if _said(await user.turns(read.ref, start, stop)) != _said(reading.turns):
        return True, 0

    progress = conversation.progress
    facts = None
    summary = None
    if answer is None:
        failures = min(progress.model_failures + 1, ATTEMPTS)
        # Once given up, a conversation's later messages get one try each time, until a call succeeds.
        progress = replace(
            progress, model_failures=failures, modelled=conversation.turns if failures == ATTEMPTS else start
        )
    else:
        progress = replace(progress, modelled=stop, model_failures=0 if answer else progress.model_failures)
        if found := extract.by_model(conversation, reading.turns, answer.get("facts"), account.switches):
            facts = await read_facts(job_context.memory, account)
            extract.save_all(facts, extract.unknown(facts.ledger, found), job_context.memory.config)
        title = _title(reading, answer, account.switches)
        if title and conversation.summary and conversation.edits == read.edits:
            summary = replace(conversation.summary, title=title, by_model=True)
    more = bool(reading.turns) and progress.modelled < conversation.turns
    await save_derived(user, account, conversation, "model", Derived(progress, not more, summary, facts))
    return more, progress.model_failures


def _title(reading: _Reading, answer: dict[str, object], switches: Switches) -> str:
    summary = reading.conversation.summary
    # A conversation that the rules left unnamed holds only instructions, small talk or private matters.
    if reading.conversation.title or not summary or not summary.snippets:
        return ""
    sources = [*reading.texts, summary.title]
    return checked_title(answer.get("title"), sources, allow_sensitive=switches.allow_sensitive)


def _said(turns: Sequence[Turn]) -> list[Message]:
    return [message for turn in turns for message in turn.messages if message.role == "user"]
