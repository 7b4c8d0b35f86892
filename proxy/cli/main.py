"""The `memstrata` command. A command's module imports what is slow inside the command, so `--help` answers at once."""

import functools
import inspect
import io
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from prompt_layers.errors import MemstrataError
from proxy import logs
from proxy.cli import backups, doctor, facts, inspecting, keys, link, refreshing, serving, teams, transfer, users
from proxy.cli.demo.command import demo
from proxy.cli.output import note

Command = Callable[..., None]

COMMANDS: dict[str, Command] = {
    "serve": serving.serve,
    "demo": demo,
    "doctor": doctor.doctor,
    "prompt": inspecting.prompt,
    "search": inspecting.search,
    "import": transfer.import_,
    "export": transfer.export,
    "worker": serving.worker,
    "refresh": refreshing.refresh,
    "insights": serving.insights,
    "reindex": serving.reindex,
    "backup": backups.backup,
    "restore": backups.restore,
}
GROUPS: dict[str, tuple[str, dict[str, Command]]] = {
    "facts": (
        "List, add, correct, retire and forget a user's facts.",
        {
            "list": facts.list_,
            "add": facts.add,
            "edit": facts.edit,
            "retire": facts.retire,
            "restore": facts.restore,
            "forget": facts.forget,
        },
    ),
    "users": (
        "List, merge and erase users, and give them links to the web page.",
        {"list": users.list_, "merge": users.merge, "erase": users.erase, "link": link.link},
    ),
    "teams": (
        "List and delete teams, and change their members. `facts --team` reaches their facts.",
        {
            "list": teams.list_,
            "members": teams.members,
            "add": teams.add,
            "remove": teams.remove,
            "delete": teams.delete,
        },
    ),
    "keys": ("Make, list and revoke access keys.", {"create": keys.create, "list": keys.list_, "revoke": keys.revoke}),
}


def _use_config(file: Path | None) -> None:
    # Through the environment, which is where every command's `load_config` looks.
    if file:
        os.environ["MEMSTRATA_CONFIG"] = str(file)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"memstrata {version('memstrata')}")
        raise typer.Exit


ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The settings file.", show_default="memstrata.toml")
]


def _root(
    config: ConfigFile = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Memory for any OpenAI client, by a change of base URL. Try `memstrata demo`, then `memstrata serve`."""
    _use_config(config)


def _taking_config(command: Command) -> Command:
    """Lets `--config` stand after a command's name as well as before it."""

    @functools.wraps(command)
    def wrapped(config_file: Path | None, **arguments: Any) -> None:
        _use_config(config_file)
        command(**arguments)

    signature = inspect.signature(command, eval_str=True)
    option = inspect.Parameter("config_file", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=ConfigFile)
    vars(wrapped)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), option])
    wrapped.__annotations__ = {**command.__annotations__, "config_file": ConfigFile}
    return wrapped


def build() -> typer.Typer:
    wide = {"max_content_width": 110, "help_option_names": ["-h", "--help"]}
    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, context_settings=wide
    )
    app.callback()(_root)
    for name, command in COMMANDS.items():
        app.command(name)(_taking_config(command))
    for group_name, (summary, commands) in GROUPS.items():
        group = typer.Typer(help=summary, rich_markup_mode=None)
        for name, command in commands.items():
            group.command(name)(_taking_config(command))
        app.add_typer(group, name=group_name)
    return app


def main() -> None:
    logs.configure("warning", "command", plain=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:] or ["--help"]))


def run(arguments: list[str]) -> int:
    """Gives the exit status."""
    try:
        return int(build()(arguments, prog_name="memstrata", standalone_mode=False) or 0)
    except MemstrataError as error:
        note(f"Error: {logs.without_password(str(error))}")
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        note(f"Error: {error.format_message().rstrip('.')}.{hint}")
        return error.exit_code
    except typer.Abort:
        note("Stopped.")
    except OSError as error:
        note(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    return 1
