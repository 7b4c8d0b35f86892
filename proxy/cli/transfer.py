"""`memstrata import` and `memstrata export`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from proxy.cli import output
from proxy.cli.options import App, Json, Scope, User, caller_for, with_context

if TYPE_CHECKING:
    from prompt_layers.caller import Caller
    from prompt_layers.context import MemoryContext

Export = Annotated[Path, typer.Argument(metavar="FILE", help="A ZIP archive, a folder or a JSON file.")]
Target = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here.", show_default="standard output")
]


def import_(file: Export, user: User, app: App = "default", scope: Scope = "", as_json: Json = False) -> None:
    """Bring in a ChatGPT, Claude, DeepSeek, Open WebUI or Memstrata export. A second run adds only what is missing."""
    from workers.importers.report import ImportReport
    from workers.importers.run import import_history

    caller = caller_for(user, app, scope)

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


def export(user: User, app: App = "default", target: Target = None) -> None:
    """Print everything that is held on a user, as JSON that `import` restores."""
    caller = caller_for(user, app)
    if target is None:
        _write(caller, sys.stdout.buffer)
    else:
        with output.private_file(target) as file:
            _write(caller, file)


def _write(caller: "Caller", file: IO[bytes]) -> None:
    from prompt_layers.operations.account.exporting import export_user

    async def run(context: "MemoryContext") -> None:
        if (await context.store.user(caller.owner).account()).created_at is None:
            output.note(
                f"Nothing is held on the user {caller.owner.user!r}. `memstrata users list` shows who is known."
            )
        async for piece in export_user(context, caller):
            file.write(piece)
        file.flush()

    with_context(run)
