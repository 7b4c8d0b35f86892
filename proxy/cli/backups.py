"""`memstrata backup` and `memstrata restore`."""

import asyncio
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from prompt_layers.errors import Invalid
from proxy.cli.options import settings, with_context
from proxy.cli.output import count, note, private_file, say
from proxy.cli.store_access import open_context

if TYPE_CHECKING:
    from prompt_layers.config import Config
    from prompt_layers.context import MemoryContext


def backup(file: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Write the whole embedded store to a file. It may be in use meanwhile."""
    from prompt_layers.store.backup import END
    from proxy.server.embedded.lease import lease
    from proxy.server.embedded.purge import RewriteFailed, snapshot

    config = settings()
    if config.redis_url:
        raise Invalid("MEMSTRATA_REDIS_URL is set: back that Redis up with its own tools, such as `redis-cli --rdb`.")
    # A wrong folder must not replace last night's backup with an empty one.
    if not (config.data_dir / "store").is_dir():
        raise Invalid(f"There is no store in {config.data_dir}.")
    with private_file(file) as output, lease(config.data_dir) as held:
        try:
            journal = snapshot(held.folder)
        except RewriteFailed:
            note("The store's disk has no room for a snapshot, so writes wait while the keys are read.")
            asyncio.run(_dump(config.model_copy(update={"redis_url": held.url}), output))
        else:
            with journal:
                shutil.copyfileobj(journal, output)
        output.write(END)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


async def _dump(config: "Config", output: BinaryIO) -> None:
    from prompt_layers.store.dump import dump

    async with open_context(config) as context:
        await dump(context.store, output)


def restore(file: Annotated[Path, typer.Argument(help="A file from `memstrata backup`.")]) -> None:
    """Load a backup into an empty store: embedded, a server or a cluster."""
    from prompt_layers.store import backup

    with file.open("rb") as source:

        async def load(context: "MemoryContext") -> str:
            await backup.restore(context.store, source)
            users, keys = await context.store.uids(), await context.store.all_keys()
            return f"Restored {count(len(users), 'user')} and {count(len(keys), 'key')}."

        say(with_context(load))
