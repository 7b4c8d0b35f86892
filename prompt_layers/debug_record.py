"""The debug record of a request."""

from dataclasses import dataclass

from prompt_layers.chat import LayerName, Lookup, ToolUse


@dataclass(frozen=True, slots=True)
class DebugRecord:
    """It holds only text that the store holds anyway. Of the client's instructions and history it keeps the size."""

    id: str
    created_at: float
    scope: str
    model: str
    window: int | None
    layers_sent: tuple[LayerName, ...]
    head: str
    """A keyed hash of the leading message, which shows whether the prefix held still."""
    instruction_chars: int
    session_chars: int
    latest_chars: int
    dropped: int
    conversation_id: str = ""
    layers_name: str = ""
    """Names the frozen layers."""
    message: str = ""
    attachment: str = ""
    tool_uses: tuple[ToolUse, ...] = ()
    timings: tuple[tuple[str, float], ...] = ()
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    reply_id: str = ""
    lookups: tuple[Lookup, ...] = ()
    memory_tools: frozenset[str] = frozenset()
    client_tool_chars: int = 0
    tool_use_chars: int = 0
    """Of the calls and results as they were sent. `tool_uses` may hold less."""
    has_system_prompt: bool = True
    timezone: str | None = None
    unkept_chars: tuple[tuple[str, int], ...] = ()
    """The length of the device, language and plan that were sent."""
