"""`memstrata facts`."""

import re
from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid
from prompt_layers.records import Fact
from proxy.cli.deleting import DryRun, delete
from proxy.cli.options import App, Json, Scope, Team, User, Yes, caller_for, on_team, read_time, with_context
from proxy.cli.output import print_json, print_list, table

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext
    from prompt_layers.operations.forgetting.deletion import Report
    from proxy import views

_FACT_ID = re.compile(r"fact_[0-9a-f]+")
FactId = Annotated[str, typer.Argument(metavar="ID", help="As `facts list` shows it.")]


class Source(StrEnum):
    user = "user"
    system = "system"
    inferred = "inferred"


def list_(
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    everything: Annotated[bool, typer.Option("--all", help="Superseded, retired and expired ones too.")] = False,
    as_json: Json = False,
) -> None:
    """List a user's or a team's facts, oldest first."""
    from prompt_layers.operations.facts.listing import list_facts
    from proxy import views

    caller = caller_for(user, app, scope)

    async def read(context: "MemoryContext") -> list[views.Fact]:
        found: list[views.Fact] = []
        reader = await on_team(context, caller, team, writes=False)
        while True:
            after = found[-1].id if found else None
            page = await list_facts(context, reader, everything=everything, limit=limits.PAGE_ITEMS, after=after)
            found += [views.Fact.of(fact, context.clock()) for fact in page.items]
            if not page.has_more:
                return found

    facts = with_context(read)
    if as_json:
        print_list(fact.model_dump(mode="json") for fact in facts)
    elif team is not None:
        _show(facts, empty=f"The team {team!r} has no facts.")
    else:
        _show(facts, empty=f"No facts on the user {user!r}. `memstrata users list` shows who is known.")


def add(
    text: Annotated[str, typer.Argument(help="What to remember.")],
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    source: Annotated[Source, typer.Option(help="A system fact outranks the user's own.")] = Source.user,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="A thing with one value, such as home_city.")] = None,
    expires_at: Annotated[str | None, typer.Option(metavar="TIME", help="In ISO 8601.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Supersede a fact that it contradicts.")] = False,
    as_json: Json = False,
) -> None:
    """Save a fact, under the same rules as in chat."""
    from prompt_layers.operations.facts.saving import add_fact
    from proxy import views

    caller, end = caller_for(user, app, scope), read_time("--expires-at", expires_at)

    async def save(context: "MemoryContext") -> views.Fact:
        writer = await on_team(context, caller, team)
        fact = await add_fact(context, writer, text, source=source.value, key=key, expires_at=end, replace=replace)
        return views.Fact.of(fact, context.clock())

    _show_one(with_context(save), as_json)


def edit(
    fact_id: FactId,
    text: Annotated[str | None, typer.Argument(help="The new wording.", show_default=False)] = None,
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    expires_at: Annotated[str | None, typer.Option(metavar="TIME", help="In ISO 8601, or never.")] = None,
    as_json: Json = False,
) -> None:
    """Correct a fact's wording or its expiry."""
    if text is None and expires_at is None:
        raise Invalid("Give the new wording, --expires-at, or both.")
    from prompt_layers.operations.facts.editing import UNSET, Unset, edit_fact
    from proxy import views

    caller = caller_for(user, app, scope)
    end: float | Unset | None = UNSET
    if expires_at is not None:
        end = None if expires_at == "never" else read_time("--expires-at", expires_at)

    async def save(context: "MemoryContext") -> views.Fact:
        writer = await on_team(context, caller, team)
        return views.Fact.of(await edit_fact(context, writer, fact_id, text=text, expires_at=end), context.clock())

    _show_one(with_context(save), as_json)


def retire(
    fact_id: FactId,
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Stop using a fact that is no longer true. It stays in the history."""
    from prompt_layers.operations.facts.editing import retire_fact

    _change(retire_fact, caller_for(user, app, scope), team, fact_id, as_json)


def restore(
    fact_id: FactId,
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Use a retired, superseded or expired fact again."""
    from prompt_layers.operations.facts.editing import restore_fact

    _change(restore_fact, caller_for(user, app, scope), team, fact_id, as_json)


def _change(
    operation: Callable[["MemoryContext", Caller, str], Awaitable[Fact]],
    caller: Caller,
    team: str | None,
    fact_id: str,
    as_json: bool,
) -> None:
    from proxy import views

    async def save(context: "MemoryContext") -> views.Fact:
        writer = await on_team(context, caller, team)
        return views.Fact.of(await operation(context, writer, fact_id), context.clock())

    _show_one(with_context(save), as_json)


def forget(
    what: Annotated[str, typer.Argument(metavar="ID_OR_TEXT", help="A fact's id, or words that name a topic.")],
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Delete a fact with the sentences that state it, or a topic with those that name it."""
    from prompt_layers.operations.forgetting import deleting

    caller = caller_for(user, app, scope)

    async def remove(context: "MemoryContext", dry_run: bool) -> "Report":
        operation = deleting.delete_fact if _FACT_ID.fullmatch(what) else deleting.forget
        return await operation(context, await on_team(context, caller, team), what, dry_run=dry_run)

    delete(remove, dry_run=dry_run, yes=yes, as_json=as_json)


def _show_one(fact: "views.Fact", as_json: bool) -> None:
    if as_json:
        print_json(fact.model_dump(mode="json"))
    else:
        _show([fact], empty="")


def _show(facts: Sequence["views.Fact"], *, empty: str) -> None:
    def row(fact: "views.Fact") -> tuple[str, ...]:
        notes = (
            fact.status if fact.status != "active" else "",
            "instruction" if fact.kind == "instruction" else "",
            f"in {fact.scope}" if fact.scope else "",
            f"by {fact.author}" if fact.author else "",
            f"until {fact.expires_at:%Y-%m-%d}" if fact.expires_at else "",
        )
        return fact.id, fact.text, fact.source, f"{fact.confirmed_at:%Y-%m-%d}", ", ".join(filter(None, notes))

    table(("ID", "Fact", "Source", "Said", "Notes"), map(row, facts), empty=empty)
