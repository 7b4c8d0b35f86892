"""Tells memory what kind of request it has: a chat, a client's housekeeping, structured output or role play."""

from prompt_layers.caller import Mode
from prompt_layers.chat import ChatRequest
from proxy.wire.api import Call, tool_name
from proxy.wire.codec import dumps
from proxy.wire.content import INSTRUCTION_ROLES
from proxy.wire.headers import Controls
from proxy.wire.markers import Markers
from proxy.wire.speakers import is_user_speaking, without_heartbeat_replies


def chat_request(call: Call, controls: Controls, markers: Markers) -> ChatRequest:
    """The request in the form that memory works with, whichever API it came through."""
    mode = _mode(call, controls, markers)
    schemas = [each for each in (call.tools, call.body.get("functions"), call.reply_format) if each]
    return ChatRequest(
        model=call.model,
        instructions=call.instructions,
        items=without_heartbeat_replies(call.items, markers),
        mode=mode,
        client=controls.client,
        conversation_id=controls.conversation_id,
        reply_tokens=call.reply_tokens,
        tools_text=dumps(schemas).decode() if schemas else "",
        resends_all=controls.resends_all,
        abridged=controls.conversation_id is not None and _is_abridged(call, markers),
        teaches=mode != "on" or not _is_role_play(call, markers),
    )


def _mode(call: Call, controls: Controls, markers: Markers) -> Mode:
    if call.implied_mode == "off" or markers.is_housekeeping(call.instructions) or _asks_housekeeping(call, markers):
        return "off"
    if controls.mode != "off" and not is_user_speaking(call, markers):
        return "read"
    if controls.mode:
        return controls.mode
    # LangChain and Instructor get structured output by forcing one function.
    choice = call.body.get("tool_choice") or call.body.get("function_call")
    forces_function = isinstance(choice, dict) and tool_name(choice)
    return "read" if forces_function or call.wants_json else call.implied_mode or "on"


def _asks_housekeeping(call: Call, markers: Markers) -> bool:
    """Looks at the last three messages, since a closing note or the first words of the reply may follow the task."""
    for item in reversed(call.items[-3:]):
        if item.role == "user":
            # A wrapped document may quote anything.
            wrapped = item.words is not item.text and not markers.opens_housekeeping(item.text)
            return markers.is_housekeeping((item.words or "") if wrapped else item.text)
        if item.role in INSTRUCTION_ROLES and markers.is_housekeeping(item.text):
            return True
    return False


def _is_abridged(call: Call, markers: Markers) -> bool:
    """Whether the client has replaced older turns with a summary."""
    opening = call.items[0].text if call.items else ""
    if any(marker in call.instructions or marker in opening for marker in markers.summaries):
        return True
    notes = [item for item in call.items if item.words is None and item.role != "tool"]
    return any(note.text.startswith(markers.summaries) for note in notes)


def _is_role_play(call: Call, markers: Markers) -> bool:
    items = call.items
    if len(items) > 12:
        items = [*items[:3], *items[-9:]]
    notes = [item.text[:200] for item in items if item.role in INSTRUCTION_ROLES]
    if markers.instructions_start_role_play(call.instructions, "\n".join(notes)):
        return True
    openings = [item.words[:200] for item in items if item.role == "user" and item.words]
    return markers.user_starts_role_play("\n".join(openings))
