"""An import, from the file to the store.

It keeps no state of its own. Storing a conversation twice changes nothing, so a run that was interrupted is resumed
by running it again.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, StoreUnavailable, TooLarge
from prompt_layers.operations.account import restoring
from prompt_layers.operations.conversations.histories import DELETED, Stored
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.import_guard import ImportGuard
from workers.importers.history import PastConversation, PastMemories, Skipped
from workers.importers.memories import Memories
from workers.importers.memstrata import OwnConversation, OwnProfile
from workers.importers.report import ImportReport, Tally
from workers.importers.sources import Entry, read_export


async def import_history(
    context: MemoryContext,
    caller: Caller,
    path: Path,
    *,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    guard: ImportGuard | None = None,
) -> ImportReport:
    """`name` stands for the file in messages. `progress` gets the bytes read and their total.

    `guard` is for an import that began before this call, with an upload.
    """
    guard = guard or await ImportGuard.start(context, caller.owner)
    tally = Tally()
    memories = Memories(tally)
    total = 0
    try:
        async with contextlib.aclosing(_entries(path, name or str(path))) as entries:
            async for entry in entries:
                tally.sources.add(entry.source)
                try:
                    await _take(context, caller, guard, entry, tally, memories)
                except (Invalid, TooLarge) as error:
                    raise type(error)(f"{entry.file}: {error}") from None
                total = entry.total
                if progress and entry.source:
                    progress(entry.done, total)
        await memories.save(context, caller, guard)
    except (Invalid, TooLarge, StoreUnavailable) as error:
        if not (done := tally.statuses.total()):
            raise
        kept = f"What came before that is stored (conversations: {done:,}); importing again adds the rest."
        raise type(error)(f"{str(error).rstrip('.')}. {kept}") from None
    if progress:
        progress(total, total)
    return tally.report()


async def _entries(path: Path, name: str) -> AsyncGenerator[Entry, None]:
    """One thread does all the reading, so the file is closed after any read that a cancellation left running."""
    entries = read_export(path, name)
    loop = asyncio.get_running_loop()
    reader = ThreadPoolExecutor(1, thread_name_prefix="import")
    try:
        while entry := await loop.run_in_executor(reader, next, entries, None):
            yield entry
    finally:
        reader.submit(entries.close)
        reader.shutdown(wait=False)


async def _take(
    context: MemoryContext, caller: Caller, guard: ImportGuard, entry: Entry, tally: Tally, memories: Memories
) -> None:
    match entry.content:
        case Skipped(reason, thing):
            tally.skip(thing, reason)
        case OwnProfile(fields):
            added = await restoring.restore_profile(context, caller, fields, guard)
            tally.facts += added.facts
            tally.switched.update(added.switched)
            for (thing, reason), number in added.skipped.items():
                tally.skip(thing, reason, number)
        case OwnConversation(document):
            _count(await restoring.restore_conversation(context, caller, document, guard), tally)
        case PastMemories() as kept:
            tally.project_names.update(kept.project_names)
            if kept.documents:
                tally.skip("document", "a project's files are not imported", kept.documents)
            for memory in kept.memories:
                memories.note(memory, _in_project(caller, memory.scope, tally).scope)
        case PastConversation() as past:
            caller = _in_project(caller, past.scope, tally)
            messages = [PostedMessage(each.role, each.text, each.id, each.created_at) for each in past.messages]
            stored = await put_conversation(
                context, caller, Posted(messages, past.id, past.title, past.created_at), guard
            )
            _count(stored, tally)
            for memory in past.memories if stored.status != "deleted" else ():
                memories.note(memory, caller.scope, stored.conversation)


def _in_project(caller: Caller, scope: str, tally: Tally) -> Caller:
    """A key that is bound to a scope takes everything into that one."""
    if not scope or caller.confined:
        return caller
    tally.project_scopes.add(scope)
    return replace(caller, scope=scope)


def _count(stored: Stored, tally: Tally) -> None:
    if stored.status == "deleted":
        tally.skip("conversation", DELETED)
    else:
        tally.statuses[stored.status] += 1
        tally.messages += stored.added
        tally.replaced += stored.replaced
        for reason, number in stored.skipped.items():
            tally.skip("message", reason, number)
