"""What the search benchmarks share: a store of their own, and a way to fill it."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Any

from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.search.service import SearchService
from proxy.server.embedded.lease import lease


@contextlib.asynccontextmanager
async def fresh_recall(**settings: object) -> AsyncIterator[SearchService]:
    """On an empty Redis, with the embedder loaded."""
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        context = await MemoryContext.connect(
            Config.model_validate({"redis_url": held.url, "data_dir": folder} | settings)
        )
        recall = SearchService(context)
        try:
            if recall.embedder:
                recall.embedder.load()
            yield recall
        finally:
            await recall.close()
            await context.close()


async def store_history(recall: SearchService, caller: Caller, history: dict[str, Any]) -> None:
    """Each of its conversations has a `created_at` or `days_ago`."""
    for each in history["conversations"]:
        if "days_ago" in each:
            began = recall.context.clock() - each["days_ago"] * 86_400
        else:
            began = datetime.fromisoformat(each["created_at"]).timestamp()
        messages = [PostedMessage(message["role"], message["content"], message["id"]) for message in each["messages"]]
        await store(recall, caller, Posted(messages, created_at=began))


async def store(recall: SearchService, caller: Caller, posted: Posted) -> None:
    """Stores a conversation, and does the indexing that a worker would."""
    conversation = (await put_conversation(recall.context, caller, posted)).conversation
    while await recall.index(caller.owner, conversation.ref):
        pass
    user = recall.context.store.user(caller.owner)
    change = user.change(await user.account())
    change.settle(conversation.ref, conversation.revision)
    await change.commit()
