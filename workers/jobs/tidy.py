"""The worker model tidies a scope's profile, a week after the first change since it last did."""

import asyncio
import functools
from collections.abc import Sequence

from prompt_layers.caller import Caller
from prompt_layers.language import loading
from prompt_layers.language.subjects import group_of
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.revisions import Addition, apply_revisions
from prompt_layers.records import Account, Fact
from prompt_layers.store.keys import scope_tag
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs.lists import work_through
from workers.jobs.propose import tomorrow
from workers.model import tidying
from workers.model.client import NoAnswer, OverBudget, WorkerModel
from workers.model.excerpt import touchable

WEEK = 7 * 86_400
_FACTS_A_CALL = 120


async def plan(job_context: JobContext, user: UserStore, scope: str, wait: float = WEEK) -> None:
    await job_context.tasks.enlist(Task(user.keys.uid, "tidy"), scope_tag(scope), job_context.memory.clock() + wait)


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    """It is never hurried: each refresh would pay for the whole profile again."""
    task = Task(user.keys.uid, "tidy")
    return await work_through(job_context, task, functools.partial(_tidy, job_context, user, task), hurried=False)


def portions(facts: Sequence[Fact]) -> list[list[Fact]]:
    """One for each call. Facts on one matter stay together, oldest first."""
    ordered = sorted(facts, key=lambda fact: (group_of(fact.subject), fact.confirmed_at))
    return [ordered[start : start + _FACTS_A_CALL] for start in range(0, len(ordered), _FACTS_A_CALL)]


async def _tidy(job_context: JobContext, user: UserStore, task: Task, tag: str) -> bool:
    account = await user.account()
    now = job_context.memory.clock()
    stored = [fact for fact in await user.facts() if scope_tag(fact.scope) == tag]
    if job_context.model and stored and account.switches.saved_memory and account.switches.infer:
        try:
            for facts in portions(touchable(stored, account, stored[0].scope, now)):
                await _tidy_portion(job_context, job_context.model, account, facts)
        except OverBudget:
            await job_context.tasks.postpone(task, tag, tomorrow(now))
            return False
        except NoAnswer:
            await job_context.tasks.postpone(task, tag, now + WEEK)
            return False
    await job_context.tasks.strike(task, tag)
    return False


async def _tidy_portion(job_context: JobContext, model: WorkerModel, account: Account, shown: Sequence[Fact]) -> None:
    analyzer = await loading.analyzer()
    answer = await model.ask(tidying.TEMPLATE, tidying.KEYS, facts=shown)
    revisions = await asyncio.to_thread(tidying.revisions, answer, shown, analyzer)
    keep_stated = job_context.memory.config.on_conflict == "refuse"

    def apply(facts: UserFacts) -> None:
        # A new wording must not bring back a fact that was deleted, edited or retired while the model answered.
        active = {(fact.id, fact.text) for fact in facts.ledger.active()}
        holding = [each for each in revisions if not isinstance(each, Addition) or _texts(each.same) <= active]
        apply_revisions(facts, holding, shown[0].scope, keep_stated=keep_stated)

    if revisions:
        await revise(job_context.memory, Caller(account.owner), apply, anew=False)


def _texts(facts: Sequence[Fact]) -> set[tuple[str, str]]:
    return {(fact.id, fact.text) for fact in facts}
