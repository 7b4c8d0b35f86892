"""What a turn knows before it reads the store."""

from dataclasses import dataclass

from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest
from prompt_layers.context import MemoryContext
from prompt_layers.facts.effects import Effect
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.prompt.assemble import Budget
from prompt_layers.search.service import SearchService
from prompt_layers.store.user import UserStore


@dataclass(frozen=True, slots=True)
class TurnInput:
    context: MemoryContext
    caller: Caller
    user: UserStore
    fingerprinter: Fingerprinter
    request: ChatRequest
    request_id: str
    budget: Budget
    new_conversation_id: str
    """Used if the request starts a conversation."""
    started: float
    preview: bool
    search: SearchService | None = None
    recalls: bool = True
    """False with `RECALL=off`."""
    effect: Effect | None = None
    """In a preview, what the message's commands would change. It applies to all that is read for the prompt."""

    @property
    def layers_variant(self) -> str:
        """The settings that shape the layers. Frozen layers are reused only under the same ones."""
        return f"{self.budget.memory}/{self.context.config.recent_items}{'' if self.recalls else '/no-recall'}"
