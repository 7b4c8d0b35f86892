"""Making a turn's debug record."""

import zlib

from prompt_layers.chat import ChatRequest, Outcome, Prompt, ToolUse
from prompt_layers.debug_record import DebugRecord
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.immutable import immutable
from prompt_layers.language import masking
from prompt_layers.language.words import label, storable
from prompt_layers.operations.turn.recording import Recording
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.records import Conversation

_CHARS = 4_000


@immutable
class Asked:
    """A turn, as it went upstream."""

    request_id: str
    at: float
    request: ChatRequest
    said: str
    """The user's message as it came."""
    window: int | None
    prompt: Prompt


def debug_record_of(
    asked: Asked,
    conversation: Conversation,
    layers_name: str,
    made: Recording,
    outcome: Outcome,
    fingerprinter: Fingerprinter,
) -> DebugRecord:
    """The turn must have been stored with a message."""

    def kept(text: str) -> str:
        # A tool's arguments may repeat a secret of the message without its label.
        text = masking.mask_all([asked.said[:_CHARS], storable(text[:_CHARS])])[1]
        return "[forgotten]" if made.guard.echoed_in(text) else text

    request, prompt, first = asked.request, asked.prompt, made.turns[-1].messages[0]
    items = request.items
    latest_chars = sum(len(item.text) for item in items[latest_start(items) :])
    return DebugRecord(
        id=asked.request_id,
        created_at=asked.at,
        scope=conversation.scope,
        conversation_id=conversation.id,
        model=label(request.model),
        window=asked.window,
        layers_name=layers_name,
        layers_sent=tuple(dict(prompt.layers)),
        head=fingerprinter.hash(_checksum(prompt.system, request.instructions, prompt.memory)),
        instruction_chars=len(request.instructions),
        session_chars=sum(len(item.text) for item in items[prompt.dropped :]) - latest_chars,
        latest_chars=latest_chars,
        dropped=prompt.dropped,
        message=first.text[:_CHARS] if first.role == "user" else "",
        attachment=prompt.attachment and kept(prompt.attachment),
        tool_uses=tuple(
            [ToolUse(u.name, kept(u.arguments), kept(u.result), u.milliseconds) for u in outcome.tool_uses]
        ),
        timings=outcome.timings,
        prompt_tokens=outcome.prompt_tokens,
        cached_tokens=outcome.cached_tokens,
    )


def _checksum(*texts: str) -> str:
    """Enough to tell that they changed, and quicker than a hash."""
    return str([zlib.crc32(text.encode(errors="replace")) for text in texts])
