"""The store, settings and models that a job needs."""

from dataclasses import dataclass
from typing import Self

from prompt_layers.context import MemoryContext
from prompt_layers.search.service import SearchService
from prompt_layers.store.task_queue import LEASE_SECONDS, TaskQueue
from prompt_layers.store.worker_state import WorkerState
from workers.model.client import WorkerModel


@dataclass(frozen=True, slots=True)
class JobContext:
    memory: MemoryContext
    search: SearchService
    tasks: TaskQueue
    worker_state: WorkerState
    model: WorkerModel | None

    @classmethod
    def around(cls, context: MemoryContext, lease: float = LEASE_SECONDS) -> Self:
        """Quick: the embedder and the model's client are loaded when they are first needed."""
        worker_state = WorkerState(context.store, context.clock)
        model = WorkerModel(context, worker_state, context.config.worker_model) if context.config.worker_model else None
        return cls(context, SearchService(context), TaskQueue(context.store, context.clock, lease), worker_state, model)

    async def aclose(self) -> None:
        await self.search.close()
        if self.model:
            await self.model.close()
