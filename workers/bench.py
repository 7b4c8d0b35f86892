"""What every job works with."""

from dataclasses import dataclass
from typing import Self

from prompt_layers.operations.core import Core
from prompt_layers.recall.service import Recall
from prompt_layers.store.calendar import Calendar
from prompt_layers.store.due import LEASE_SECONDS, Due
from workers.model.client import WorkerModel


@dataclass(frozen=True, slots=True)
class Bench:
    core: Core
    recall: Recall
    due: Due
    calendar: Calendar
    model: WorkerModel | None

    @classmethod
    def around(cls, core: Core, lease: float = LEASE_SECONDS) -> Self:
        """Quick: the embedder and the model's client are loaded when they are first needed."""
        calendar = Calendar(core.store, core.clock)
        model = WorkerModel(core, calendar, core.config.worker_model) if core.config.worker_model else None
        return cls(core, Recall(core), Due(core.store, core.clock, lease), calendar, model)

    async def aclose(self) -> None:
        await self.recall.close()
        if self.model:
            await self.model.close()
