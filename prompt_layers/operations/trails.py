"""Making a turn's debug record: most of it from the request, and the rest once the reply is known."""

import zlib

from prompt_layers.assemble import latest_start
from prompt_layers.chat import ChatRequest, Outcome, Prompt, ToolUse
from prompt_layers.history import Marker
from prompt_layers.immutable import changed
from prompt_layers.memory import masking
from prompt_layers.operations.recording import Recording
from prompt_layers.skimmed import chars_of
from prompt_layers.trail import Trail
from prompt_layers.words import label, storable

_CHARS = 4_000


def begun(
    request_id: str, at: float, scope: str, request: ChatRequest, window: int | None, prompt: Prompt, marker: Marker
) -> Trail:
    items = request.items
    latest_chars = chars_of(items[latest_start(items) :])
    return Trail(
        id=request_id,
        created_at=at,
        scope=scope,
        model=label(request.model),
        window=window,
        layers_sent=tuple(dict(prompt.layers)),
        head=marker.hash(_checksum(prompt.system, request.instructions, prompt.memory)),
        instruction_chars=len(request.instructions),
        session_chars=chars_of(items[prompt.dropped :] if prompt.dropped else items) - latest_chars,
        latest_chars=latest_chars,
        dropped=prompt.dropped,
    )


def finished(
    trail: Trail, conversation_id: str, layers_name: str, said: str, attachment: str, made: Recording, outcome: Outcome
) -> Trail:
    """`said` is the user's message as it came. The turn must have been stored with a message."""

    def kept(text: str) -> str:
        # A tool's arguments may repeat a secret of the message without its label.
        text = masking.mask_all([said[:_CHARS], storable(text[:_CHARS])])[1]
        return "[forgotten]" if made.graveyard.named_in(text) else text

    if attachment or outcome.tool_uses:
        uses = tuple(ToolUse(u.name, kept(u.arguments), kept(u.result), u.milliseconds) for u in outcome.tool_uses)
        trail = changed(trail, attachment=kept(attachment), tool_uses=uses)
    first = made.turns[-1].messages[0]
    return changed(
        trail,
        conversation_id=conversation_id,
        layers_name=layers_name,
        message=first.text[:_CHARS] if first.role == "user" else "",
        timings=outcome.timings,
        prompt_tokens=outcome.prompt_tokens,
        cached_tokens=outcome.cached_tokens,
    )


def _checksum(*texts: str) -> str:
    """Enough to tell that they changed, and quicker than a hash."""
    return str([zlib.crc32(text.encode(errors="replace")) for text in texts])
