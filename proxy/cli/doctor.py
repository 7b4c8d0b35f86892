"""`memstrata doctor`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers.errors import MemstrataError, NewerFormat
from proxy.cli.options import Json, settings
from proxy.cli.output import print_list, say
from proxy.cli.store_access import open_context
from proxy.logs import without_password

if TYPE_CHECKING:
    from prompt_layers.config import Config
    from proxy.cli.checks import Finding


class Part(StrEnum):
    settings = "settings"
    store = "store"
    worker = "worker"
    users = "users"
    models = "models"
    embedder = "embedder"
    milvus = "milvus"
    upstream = "upstream"
    window = "window"


def doctor(
    parts: Annotated[list[Part] | None, typer.Argument(help="Check only these.", show_default=False)] = None,
    as_json: Json = False,
) -> None:
    """Check every part, and say how to mend it. Exits with 1 if one has failed."""

    async def run() -> list[tuple[Part, "Finding"]]:
        found = []
        async for part, finding in _examine(settings(), parts or list(Part)):
            found.append((part, finding))
            if not as_json:
                say(f"{finding.state:<8} {part:<9} {finding.text}")
                if finding.remedy:
                    say(f"{'':<18} {finding.remedy}")
        return found

    found = asyncio.run(run())
    if as_json:
        print_list({"part": part, **asdict(finding)} for part, finding in found)
    if any(finding.state == "failed" for _, finding in found):
        raise typer.Exit(1)


async def _examine(config: "Config", parts: Sequence[Part]) -> AsyncIterator[tuple[Part, "Finding"]]:
    """A part that fails does not stop the others from being checked."""
    from prompt_layers.store.connection import DiskFull
    from proxy.cli import checks

    async with contextlib.AsyncExitStack() as stack:
        chosen = {Part.settings: checks.settings(config)}
        if {Part.store, Part.worker, Part.users, Part.models} & set(parts):
            try:
                context, embedded = await stack.enter_async_context(open_context(config)), not config.redis_url
            except MemstrataError as error:
                mendable = config.redis_url and not isinstance(error, NewerFormat | DiskFull)
                remedy = "Start Redis, or correct MEMSTRATA_REDIS_URL." if mendable else None
                yield Part.store, checks.Finding("failed", without_password(str(error)), remedy)
            else:
                chosen[Part.store] = checks.store(context, embedded=embedded)
                chosen[Part.worker] = checks.worker(context, embedded=embedded)
                chosen[Part.users] = checks.users(context)
                chosen[Part.models] = checks.models(context)
        chosen |= {Part.embedder: checks.embedder(config), Part.milvus: checks.milvus(config)}
        for part, findings in chosen.items():
            try:
                if part in parts:
                    async for finding in findings:
                        yield part, finding
            except MemstrataError as error:
                yield part, checks.Finding("failed", without_password(str(error)))

    try:
        probes = await checks.probe_upstreams(config) if {Part.upstream, Part.window} & set(parts) else []
    except MemstrataError as error:
        yield Part.upstream, checks.Finding("failed", str(error))
        return
    for probe in probes if Part.upstream in parts else ():
        yield Part.upstream, checks.upstream(probe)
    for probe in probes if Part.window in parts else ():
        for finding in checks.windows(probe):
            yield Part.window, finding
