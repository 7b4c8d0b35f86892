"""`memstrata import` and `memstrata export`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from proxy.cli import output
from proxy.cli.options import App, Json, Scope, Team, caller_for, with_context

if TYPE_CHECKING:
    from prompt_layers.caller import Caller
    from prompt_layers.context import MemoryContext

Export = Annotated[Path, typer.Argument(metavar="FILE", help="A ZIP archive, a folder or a JSON file.")]
OptionalUser = Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="Whose memory.")]
Target = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here.", show_default="standard output")
]


def import_(
    file: Export,
    user: OptionalUser = None,
    app: App = "default",
    scope: Scope = "",
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Bring in a ChatGPT, Claude, DeepSeek, Open WebUI or Memstrata export. A second run adds only what is missing."""
    from workers.importers.report import ImportReport
    from workers.importers.run import import_history

    caller = _caller(user, team, app, scope)
    if team is not None:
        _import_team(caller, team, file, as_json)
        return

    async def run(context: "MemoryContext") -> ImportReport:
        with output.progress("Importing, percent") as step:
            return await import_history(context, caller, file, progress=lambda done, of: step(100 * done // of, 100))

    report = with_context(run)
    if as_json:
        output.print_json(asdict(report))
        return
    for line in report.lines():
        output.say(line)
    if report.messages:
        output.note("Titles, facts and the search index follow while `memstrata serve` or `memstrata worker` runs.")


def _import_team(caller: "Caller", team: str, file: Path, as_json: bool) -> None:
    from prompt_layers.operations.account.team_transfer import import_team
    from workers.importers.report import skipped_lines

    data = file.read_bytes()
    added = with_context(lambda context: import_team(context, caller, team, data))
    skipped = {f"{thing}: {reason}": number for (thing, reason), number in added.skipped.items()}
    if as_json:
        output.print_json({"facts": added.facts, "skipped": skipped})
        return
    output.say(f"Added {output.count(added.facts, 'fact')} to the team {team}.")
    for line in skipped_lines(skipped):
        output.say(line)


def _caller(user: str | None, team: str | None, app: str, scope: str = "") -> "Caller":
    if (user is None) == (team is None):
        raise typer.BadParameter("give either --user or --team")
    return caller_for("default" if user is None else user, app, scope)


def export(user: OptionalUser = None, app: App = "default", team: Team = None, target: Target = None) -> None:
    """Print everything that is held on a user or team, as JSON that `import` restores."""
    caller = _caller(user, team, app)
    if target is None:
        _write(caller, team, sys.stdout.buffer)
    else:
        with output.private_file(target) as file:
            _write(caller, team, file)


def _write(caller: "Caller", team: str | None, file: IO[bytes]) -> None:
    from prompt_layers.operations.account.exporting import export_user
    from prompt_layers.operations.account.team_transfer import export_team

    async def run(context: "MemoryContext") -> None:
        if team is not None:
            file.write(await export_team(context, caller, team))
            return
        if (await context.store.user(caller.owner).account()).created_at is None:
            output.note(
                f"Nothing is held on the user {caller.owner.user!r}. `memstrata users list` shows who is known."
            )
        async for piece in export_user(context, caller):
            file.write(piece)
        file.flush()

    with_context(run)
