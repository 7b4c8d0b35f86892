"""Searching the core directly, and doing a worker's indexing by hand."""

from prompt_layers.operations.conversations.search import search
from tests.support.chat import Person
from tests.support.clock import DAY


class Searcher(Person):
    def __init__(self, recall, caller):
        super().__init__(recall.context, caller)
        self.recall = recall

    def having(self, **fields):
        return Searcher(self.recall, super().having(**fields).caller)

    async def talked(self, *texts, days_ago=1, indexed=True, **fields):
        stored = await self.post(*texts, created_at=self.context.clock() - days_ago * DAY, **fields)
        if indexed:
            await self.index(stored.conversation.ref)
        return stored.conversation

    async def index(self, *refs):
        for ref in refs or await self.store.changed_since():
            while await self.recall.index(self.caller.owner, ref):
                pass
            change = self.store.change(await self.store.account())
            for kind in ("digest", "index"):
                change.settle(ref, (await self.store.conversation(ref)).revision, kind)
            await change.commit()

    async def hits(self, query, **options):
        return await search(self.recall, self.caller, query, **options)

    async def found(self, query, **options):
        return [hit.text for hit in await self.hits(query, **options)]
