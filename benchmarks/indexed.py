"""What the search benchmarks share: a store of their own, and a way to fill it."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.operations.core import Core
from prompt_layers.operations.posting import Posted, put_conversation
from prompt_layers.recall.service import Recall
from proxy.cli.embedded.lease import lease


@contextlib.asynccontextmanager
async def fresh_recall(**settings: object) -> AsyncIterator[Recall]:
    """On an empty Redis, with the embedder loaded."""
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        core = await Core.connect(Config.model_validate({"redis_url": held.url, "data_dir": folder} | settings))
        recall = Recall(core)
        try:
            if recall.embedder:
                recall.embedder.load()
            yield recall
        finally:
            await recall.close()
            await core.close()


async def store(recall: Recall, caller: Caller, posted: Posted) -> None:
    """Stores a conversation, and does the indexing that a worker would."""
    conversation = (await put_conversation(recall.core, caller, posted)).conversation
    while await recall.index(caller.owner, conversation.ref):
        pass
    user = recall.core.store.user(caller.owner)
    change = user.change(await user.account())
    change.settle(conversation.ref, conversation.revision)
    await change.commit()
