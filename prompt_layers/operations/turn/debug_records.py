"""Making a turn's debug record."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.chat import Item, Outcome
from prompt_layers.debug_record import DebugRecord
from prompt_layers.language import masking
from prompt_layers.language.words import label, storable
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.operations.turn.recording import Recording
from prompt_layers.prompt import session_metadata, team_memory
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.records import Conversation

_CHARS = 4_000


def debug_record_of(
    turn: OpenTurn, conversation: Conversation, layers_name: str, recording: Recording, outcome: Outcome
) -> DebugRecord:
    """The recording's last turn must have a message."""

    def cleaned(text: str) -> str:
        # A tool's arguments may repeat a secret of the message without its label.
        text = masking.mask_all([turn.said[:_CHARS], storable(text[:_CHARS])])[1]
        return "[forgotten]" if recording.echoes.echoed_in(text) else text

    request = turn.request
    prompt = turn.prompt
    first = recording.turns[-1].messages[0]
    latest_chars = _chars(request.items[latest_start(request.items) :])
    uses = [
        replace(use, arguments=cleaned(use.arguments), result=cleaned(_own_part(use.result)))
        for use in outcome.tool_uses
    ]
    last = recording.turns[-1].messages[-1]
    # A reply that the caller reports was not written from this prompt.
    is_our_reply = last.role == "assistant" and not request.appended
    layers_sent = tuple(dict(prompt.layers))
    details = session_metadata.details_of(request.client) if "session_metadata" in layers_sent else {}
    return DebugRecord(
        id=turn.given.request_id,
        created_at=turn.given.started,
        scope=conversation.scope,
        conversation_id=conversation.id,
        model=label(request.model),
        window=turn.window,
        layers_name=layers_name,
        layers_sent=layers_sent,
        head=turn.given.fingerprinter.hash(_checksum(prompt.system, request.instructions, prompt.memory)),
        instruction_chars=len(request.instructions),
        session_chars=_chars(request.items[prompt.dropped :]) - latest_chars,
        latest_chars=latest_chars,
        dropped=prompt.dropped,
        message=first.text[:_CHARS] if first.role == "user" else "",
        attachment=prompt.attachment and cleaned(prompt.attachment),
        tool_uses=tuple(uses),
        timings=outcome.timings,
        prompt_tokens=outcome.prompt_tokens,
        cached_tokens=outcome.cached_tokens,
        reply_id=last.id if is_our_reply else "",
        lookups=tuple(turn.lookups) if outcome.memory_tools or prompt.attachment else (),
        memory_tools=outcome.memory_tools,
        client_tool_chars=outcome.client_tool_chars,
        tool_use_chars=sum(len(use.arguments) + len(use.result) for use in outcome.tool_uses),
        has_system_prompt=bool(prompt.system),
        timezone=request.client.timezone,
        unkept_chars=tuple((name, len(text)) for name, text in details.items() if text),
    )


def _own_part(result: str) -> str:
    """A tool's result without the teams' facts, which end it. The record may outlive them, or the membership."""
    own, tag, _ = result.partition(f"<{team_memory.NAME}>")
    return f"{own}[the teams' facts are not kept]" if tag else own


def _chars(items: Sequence[Item]) -> int:
    return sum(len(item.text) for item in items)


def _checksum(*texts: str) -> str:
    """Enough to tell that they changed, and quicker than a hash."""
    return str([zlib.crc32(text.encode(errors="replace")) for text in texts])
