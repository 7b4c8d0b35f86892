"""`memstrata users`."""

from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers.errors import Invalid, NotFound
from proxy.cli.deleting import DryRun, delete
from proxy.cli.options import App, Json, Yes, caller_for, with_context
from proxy.cli.output import count, day, print_json, print_list, say, table

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext
    from prompt_layers.operations.forgetting.deletion import Report


def list_(
    app: Annotated[str | None, typer.Option(metavar="ID", help="Only this app's.")] = None, as_json: Json = False
) -> None:
    """List who is known, with the name and e-mail that their client gave."""
    from prompt_layers.operations.account.users import KnownUser, all_users
    from proxy import views

    everyone = with_context(lambda context: all_users(context, caller_for("default", "default")))
    known = [each for each in everyone if app in (None, each.account.owner.app)]
    known.sort(key=lambda each: (each.account.owner.app, each.account.owner.user))
    if as_json:
        print_list(views.User.of(each).model_dump(mode="json") for each in known)
        return

    def row(each: KnownUser) -> tuple[str, ...]:
        account = each.account
        person = (account.owner.user, account.owner.app, account.name or "", account.email or "")
        return *person, f"{each.conversations:,}", f"{each.facts:,}", day(account.created_at)

    columns = ("User", "App", "Name", "E-mail", "Conversations", "Facts", "Since")
    table(columns, map(row, known), empty="Nobody is known yet.")


def merge(
    source: Annotated[str, typer.Argument(help="The user who is erased afterwards.")],
    target: Annotated[str, typer.Argument(help="The user who gets the memory, and keeps their own settings.")],
    app: App = "default",
    from_app: Annotated[str | None, typer.Option(metavar="ID", help="The source's app, if it is another.")] = None,
    as_json: Json = False,
) -> None:
    """Move one user's memory to another, as when a client has begun to name its users."""
    from prompt_layers.operations.account.merging import merge_users
    from workers.importers.report import skipped_lines

    giver, taker = caller_for(source, from_app or app), caller_for(target, app)
    merged = with_context(lambda context: merge_users(context, taker, giver.owner))
    skipped = {f"{thing}: {reason}": number for (thing, reason), number in merged.skipped.items()}
    if as_json:
        print_json({"conversations": merged.conversations, "facts": merged.facts, "skipped": skipped})
        return
    moved = f"{count(merged.conversations, 'conversation')} and {count(merged.facts, 'fact')}"
    say(f"Moved {moved} from {source} to {target}.")
    for line in skipped_lines(skipped):
        say(line)


def erase(
    name: Annotated[str | None, typer.Argument(metavar="USER", help="Whom to erase.", show_default=False)] = None,
    user: Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="The same, as an option.")] = None,
    app: App = "default",
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Delete everything that is held on a user, in all scopes. Their keys stay."""
    named = {each for each in (name, user) if each is not None}
    if len(named) != 1:
        raise Invalid("Name the one user to erase.")
    from prompt_layers.operations.forgetting import erasing
    from prompt_layers.operations.teams.departures import has_place

    caller = caller_for(named.pop(), app)

    async def remove(context: "MemoryContext", dry_run: bool) -> "Report":
        # A misspelt name must not look like an erasure that was carried out.
        account = await context.store.user(caller.owner).account()
        if account.created_at is None and not await has_place(context, caller.owner):
            raise NotFound(f"Nothing is stored for user {caller.owner.user!r} of app {app!r}.")
        return await erasing.erase(context, caller, dry_run=dry_run)

    delete(remove, dry_run=dry_run, yes=yes, as_json=as_json)
