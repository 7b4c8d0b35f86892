"""`memstrata keys`."""

import asyncio
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers.errors import Invalid
from proxy.cli.options import Json, with_context
from proxy.cli.output import day, note, print_json, print_list, say, table

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext
    from prompt_layers.records import AccessKey


def create(
    user: Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="The key acts as this user.")] = None,
    app: Annotated[str | None, typer.Option(metavar="ID", help="Without --user, as any user of this app.")] = None,
    scope: Annotated[str | None, typer.Option(metavar="ID", help="In this scope only.")] = None,
    as_json: Json = False,
) -> None:
    """Make a key and print it, once. From then on every request needs a key."""
    if user is None and app is None:
        raise Invalid("A key needs --user or --app. The admin key is the setting MEMSTRATA_API_KEY.")
    from prompt_layers.operations.account.keys import create_key
    from prompt_layers.store.connection import HEADER_SECONDS

    async def make(context: "MemoryContext") -> tuple[str, "AccessKey"]:
        was_open = not (context.store.had_keys or context.config.api_key)
        made = await create_key(context, user=user, app=app, scope=scope)
        if was_open:
            await asyncio.sleep(HEADER_SECONDS)  # so that no running proxy is still open when the command returns
        return made

    secret, key = with_context(make)
    if as_json:
        print_json(_view(key) | {"key": secret})
    else:
        say(secret)
        note(f"This is {key.id}. Only its hash is kept, so it cannot be shown again.")


def list_(as_json: Json = False) -> None:
    """List the keys, without their secrets."""
    from prompt_layers.operations.account.keys import list_keys

    keys = with_context(list_keys)
    if as_json:
        print_list(map(_view, keys))
    else:
        rows = ((key.id, key.app, key.user or "(any)", key.scope or "(any)", day(key.created_at)) for key in keys)
        table(("ID", "App", "User", "Scope", "Created"), rows, empty="There are no keys.")


def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or - to read the key itself from standard input.")],
    as_json: Json = False,
) -> None:
    """Revoke a key. Running proxies refuse it within five seconds."""
    from prompt_layers.operations.account.keys import revoke_key

    named = sys.stdin.readline().strip() if key == "-" else key
    revoked = with_context(lambda context: revoke_key(context, named))
    if as_json:
        print_json(_view(revoked))
    else:
        say(f"Revoked {revoked.id}.")


def _view(key: "AccessKey") -> dict[str, str | None]:
    created_at = datetime.fromtimestamp(key.created_at, UTC).isoformat().replace("+00:00", "Z")
    return {"id": key.id, "app": key.app, "user": key.user, "scope": key.scope or None, "created_at": created_at}
