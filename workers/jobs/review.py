"""Contradictions that the rules missed, found by the worker model when a fact is new or reworded."""

import asyncio
import contextlib
import functools
import random
from collections.abc import Sequence

from prompt_layers.caller import Caller
from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.precedence import comparable
from prompt_layers.language.keywords import content_terms
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.records import RANK, Fact
from prompt_layers.store.tasks import Task
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs.lists import work_through
from workers.jobs.propose import tomorrow
from workers.jobs.reconcile import reconcile
from workers.model.client import NoAnswer, OverBudget
from workers.model.contradictions import contradicting

_RIVALS = 4
_EMBEDDED = 200
_RELATED = 0.45


async def run(job_context: JobContext, user: UserStore, *, hurried: bool) -> bool:
    task = Task(user.keys.uid, "review")
    return await work_through(job_context, task, functools.partial(_review, job_context, user, task), hurried=hurried)


async def _review(job_context: JobContext, user: UserStore, task: Task, fact_id: str) -> bool:
    stored = await user.facts()
    if listed := next((fact for fact in stored if fact.id == fact_id), None):
        await reconcile(job_context.memory, user.owner, listed, stored)
    account, now = await user.account(), job_context.memory.clock()
    active = {fact.id: fact for fact in Ledger(await user.facts(), now).active()}
    fact = active.get(fact_id)
    if (
        job_context.model
        and fact
        and account.switches.saved_memory
        and (rivals := await _rivals(job_context, fact, active))
    ):
        try:
            found = await contradicting(job_context.model, [(fact.text, each.text) for each in rivals], random.Random())
        except OverBudget:
            await job_context.tasks.postpone(task, fact_id, tomorrow(now))
            return False
        except NoAnswer:
            found = []  # The rules' verdict stands.
        if opposed := [each for each in rivals if (fact.text, each.text) in found]:
            retire = functools.partial(_retire, fact, opposed, job_context.memory.config.on_conflict == "refuse")
            await revise(job_context.memory, Caller(user.owner), retire, anew=False)
    await job_context.tasks.strike(task, fact_id)
    return False


async def _rivals(job_context: JobContext, fact: Fact, active: dict[str, Fact]) -> list[Fact]:
    """The few facts on the same matter. Whatever the model says, it can touch no other."""
    others = [each for each in active.values() if comparable(fact, each)]
    named = content_terms(fact.text)
    closeness = {}
    for each in others:
        its = content_terms(each.text)
        closeness[each.id] = len(named & its) / max(min(len(named), len(its)), 1)
    if others and (embedder := job_context.search.embedder) and embedder.ready:
        likeliest = sorted(others, key=lambda each: (-closeness[each.id], -each.confirmed_at))[:_EMBEDDED]
        with contextlib.suppress(EmbedderUnavailable):
            rows = await asyncio.to_thread(embedder.embed, [each.text for each in (fact, *likeliest)])
            for each, similarity in zip(likeliest, rows[1:] @ rows[0], strict=True):
                closeness[each.id] = max(closeness[each.id], float(similarity))
    related = [each for each in others if closeness[each.id] >= _RELATED]
    return sorted(related, key=lambda each: -closeness[each.id])[:_RIVALS]


def _retire(fact: Fact, opposed: Sequence[Fact], refuses: bool, facts: UserFacts) -> None:
    ledger = facts.ledger

    def standing(each: Fact) -> tuple[int, float]:
        """A system fact outranks all. Among the user's own words the newer wins, unless contradictions are refused."""
        if refuses:
            return RANK[each.source], -each.created_at if each.source == "user" else each.confirmed_at
        return each.source == "system", each.confirmed_at

    # The verdict was on these very words, which may have been edited or deleted since.
    judged = {(each.id, each.text) for each in (fact, *opposed)}
    live = {each.id: each for each in ledger.active() if (each.id, each.text) in judged}
    if (new := live.pop(fact.id, None)) is None or not live:
        return
    strongest = max(live.values(), key=standing)
    if standing(strongest) > standing(new):
        if new.scope == strongest.scope or new.source != "system":
            ledger.supersede(new, strongest)
    else:
        for each in live.values():
            ledger.supersede(each, new)
