"""The options that several commands share. Like every command's module, it imports nothing slow at the top."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from prompt_layers.errors import Invalid
from proxy.cli.store_access import open_context

if TYPE_CHECKING:
    from prompt_layers.caller import Caller
    from prompt_layers.config import Config
    from prompt_layers.context import MemoryContext

T = TypeVar("T")

User = Annotated[str, typer.Option("--user", "-u", metavar="ID", help="Whose memory.")]
App = Annotated[str, typer.Option("--app", metavar="ID", help="The app that the user belongs to.")]
Scope = Annotated[str, typer.Option("--scope", metavar="ID", help="A project or department.", show_default=False)]
Team = Annotated[str | None, typer.Option("--team", metavar="NAME", help="A team's facts in place of the user's own.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, as the HTTP routes give it.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def settings(flags: Mapping[str, object] | None = None) -> "Config":
    from prompt_layers.config import load_config

    return load_config(flags=flags)


def caller_for(user: str, app: str, scope: str = "") -> "Caller":
    """Whoever can read the store's folder or URL has the admin's authority anyway."""
    from prompt_layers.caller import Caller
    from prompt_layers.records import Owner

    return Caller(Owner(app, user), scope, key_id="command-line")


async def on_team(context: "MemoryContext", caller: "Caller", team: str | None, *, writes: bool = True) -> "Caller":
    """The caller for `--team`. What it adds has an author only if `--user` names one."""
    from prompt_layers.caller import DEFAULT_USER
    from prompt_layers.operations.teams.access import for_team

    return await for_team(context, caller, team, writes=writes, signed=caller.owner.user != DEFAULT_USER)


def read_time(option: str, text: str | None, *, whole_day: bool = False) -> float | None:
    from proxy.routes.bodies import parse_time

    try:
        return None if text is None else parse_time(text, whole_day=whole_day)
    except ValueError as error:
        raise Invalid(f"{option} {error}.") from None


def with_context(action: Callable[["MemoryContext"], Awaitable[T]]) -> T:
    async def run() -> T:
        async with open_context(settings()) as context:
            return await action(context)

    return asyncio.run(run())
