"""The Profile page: what is known of a person or a team, by subject."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from starlette.responses import Response

from prompt_layers.errors import MemstrataError
from prompt_layers.language import loading
from prompt_layers.language.subjects import GROUPS, group_of
from prompt_layers.operations.facts.listing import visible_facts
from prompt_layers.operations.teams.members import teams_of
from prompt_layers.prompt.user_memory import overridden_in_scope, switched_off
from prompt_layers.records import EVERYONE, Account, Fact
from proxy.routes.web.empty_views import why_empty
from proxy.routes.web.visit import Visit

_LABELLED_AT_ONCE = 100
_SUBJECTS = [subject for subjects in GROUPS.values() for subject in subjects]


async def show(visit: Visit, error: MemstrataError | None = None) -> Response:
    """With an `error`, the form that was sent comes back with its text."""
    actor = await visit.fact_caller(writes=False)
    team = visit.query("team")
    now = visit.context.clock()
    account = await visit.context.store.user(visit.caller.owner).account()
    current, history = _with_history(await visible_facts(visit.context, actor, everything=True))
    active = [fact for fact in current if fact.status(now) == "active"]
    # A fact that was retired just now stays in its place, where it can be restored with one more click.
    in_place = visit.query("fact") if visit.query("done") == "retired" else None
    shown = [fact for fact in current if fact.status(now) == "active" or fact.id == in_place]
    return await visit.show(
        "memory",
        error=error,
        actor=actor,
        team=team,
        teams=await teams_of(visit.context, visit.caller.owner),
        writable=actor.trusted or team != EVERYONE,
        subjects=_of_team(shown) if team else await by_subject(shown),
        past=[fact for fact in current if fact.status(now) != "active" and fact.id != in_place],
        history=history,
        unused={} if team else await asyncio.to_thread(_unused, active, account),
        guesses=sum(fact.source == "inferred" and actor.may_change(fact.scope) for fact in active),
        editing=_being_edited(visit, current),
        switches=account.switches,
        why=None if shown or team else await why_empty(visit, "facts"),
    )


def _being_edited(visit: Visit, current: Sequence[Fact]) -> str | None:
    fact_id = visit.form.get("id") if visit.form.get("action") == "edit" else visit.query("edit")
    editable = (fact for fact in current if fact.status(visit.context.clock()) in ("active", "expired"))
    return next((fact.id for fact in editable if fact.id == fact_id), None)


async def by_subject(facts: Sequence[Fact]) -> dict[str, list[Fact]]:
    """By the group of their subject. Editing or confirming a fact does not move it within its subject."""
    groups = defaultdict[str, list[Fact]](list)
    for fact in sorted(await _labelled(facts), key=_place):
        groups["answers" if fact.kind == "instruction" else group_of(fact.subject)].append(fact)
    return dict(groups)


def _place(fact: Fact) -> tuple[int, float]:
    return _SUBJECTS.index(fact.subject) if fact.subject in _SUBJECTS else 0, fact.created_at


async def _labelled(facts: Sequence[Fact]) -> list[Fact]:
    """A fact that was saved a moment ago should not have to wait for a worker to find its place."""
    waiting = [fact for fact in facts if fact.subject is None and fact.kind == "fact"][:_LABELLED_AT_ONCE]
    analyzer = await loading.analyzer_at_hand() if waiting else None
    if analyzer is None:
        return list(facts)
    subjects = await asyncio.to_thread(lambda: {fact.id: analyzer.read(fact.text).subject for fact in waiting})
    return [replace(fact, subject=subjects.get(fact.id, fact.subject)) for fact in facts]


def _of_team(facts: Sequence[Fact]) -> dict[str, list[Fact]]:
    """The subjects are those of a person's life, and do not fit a team."""
    groups = defaultdict[str, list[Fact]](list)
    for fact in sorted(facts, key=lambda fact: -fact.created_at):
        groups["answers" if fact.kind == "instruction" else "team"].append(fact)
    return dict(groups)


def _unused(active: Sequence[Fact], account: Account) -> dict[str, str]:
    """Why a model is not given a fact although it holds, by id."""
    reasons = dict.fromkeys(overridden_in_scope(active), "another fact wins in this scope")
    for fact in active:
        if account.switches.saved_memory and switched_off(fact, account):
            is_guess = fact.source == "inferred" and not account.switches.infer
            reasons[fact.id] = "guesses are off" if is_guess else "sensitive topics are off"
    return reasons


def _with_history(everything: Sequence[Fact]) -> tuple[list[Fact], dict[str, list[Fact]]]:
    """The facts that nothing in sight has replaced, and the earlier versions of each; newest first."""
    by_id = {fact.id: fact for fact in everything}
    current: list[Fact] = []
    history = defaultdict[str, list[Fact]](list)
    for fact in sorted(everything, key=lambda fact: -fact.confirmed_at):
        last = fact
        seen = {fact.id}
        # An imported history may run in a circle.
        while (successor := by_id.get(last.superseded_by or "")) and successor.id not in seen:
            last = successor
            seen.add(last.id)
        (current if successor or last is fact else history[last.id]).append(fact)
    return current, history
