"""What a request's headers ask of memory, and the headers that tell what was done."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo

from prompt_layers import limits
from prompt_layers.caller import Mode, check_id
from prompt_layers.chat import Client
from prompt_layers.config import RecallMode
from prompt_layers.errors import Invalid

RawHeaders = list[tuple[bytes, bytes]]
_Choice = TypeVar("_Choice", bound=str)

_MODES: tuple[Mode, ...] = ("on", "read", "off")
_RECALLS: tuple[RecallMode, ...] = ("tools", "inline", "off")
# Open WebUI, Codex and Claude Code, whose headers these are, send the whole history each time.
_CLIENTS_CONVERSATION = ("x-openwebui-chat-id", "thread-id", "session-id", "session_id", "x-claude-code-session-id")
# Open WebUI's temporary chats, and its channels, where others read the reply.
_WITHOUT_MEMORY = ("temporary:", "local:", "channel:")
# Codex names the kind of each sub-agent. What these two write is kept, and must not hold a copy of the layers.
_HOUSEKEEPING_SUBAGENTS = ("compact", "memory_consolidation")
_READ = {
    "x-openai-subagent",
    *("x-memory-mode", "x-memory-recall", "x-memory-conversation", "x-memory-timezone", "x-memory-plan"),
    *("x-openwebui-task", "x-openwebui-user-name", "x-openwebui-user-email", *_CLIENTS_CONVERSATION),
}


@dataclass(frozen=True, slots=True)
class Controls:
    mode: Mode | None = None
    recall: RecallMode | None = None
    conversation_id: str | None = None
    resends_all: bool = False
    client: Client = field(default_factory=Client)


def by_name(raw: RawHeaders) -> dict[str, str]:
    """If a header is repeated, the first counts, as in Starlette."""
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in reversed(raw)}


def bearer_of(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def read_controls(headers: Mapping[str, str]) -> Controls:
    given = {name: _value(headers[name]) for name in _READ.intersection(headers)}
    mode = _one_of("X-Memory-Mode", given.get("x-memory-mode"), _MODES)
    recall = _one_of("X-Memory-Recall", given.get("x-memory-recall"), _RECALLS)
    if given.get("x-openwebui-task") or (given.get("x-openwebui-chat-id") or "").startswith(_WITHOUT_MEMORY):
        mode = "off"
    if mode != "off" and (subagent := given.get("x-openai-subagent")):
        mode = "off" if subagent in _HOUSEKEEPING_SUBAGENTS else "read"
    own = given.get("x-memory-conversation")
    conversation = own or next(filter(None, map(given.get, _CLIENTS_CONVERSATION)), None)
    if headers.get("x-claude-code-agent-id"):  # a sub-agent, whose task a model wrote
        mode = "off"
    timezone = given.get("x-memory-timezone")
    plan = given.get("x-memory-plan")
    if timezone and not (len(timezone) <= limits.ID_CHARS and _is_timezone(timezone)):
        raise Invalid(f"X-Memory-Timezone must name a time zone, such as Europe/Oslo; it is {timezone[:50]!r}.")
    if plan and len(plan) > limits.ID_CHARS:
        raise Invalid(f"X-Memory-Plan may have {limits.ID_CHARS} characters; it has {len(plan)}.")
    name = given.get("x-openwebui-user-name")
    email = given.get("x-openwebui-user-email")
    return Controls(
        mode=mode,
        recall=recall,
        conversation_id=conversation and check_id("conversation", conversation),
        resends_all=bool(conversation and not own),
        client=Client(
            user_agent=headers.get("user-agent", "")[:512],
            accept_language=headers.get("accept-language", "")[: limits.ID_CHARS],
            timezone=timezone,
            plan=plan,
            name=name and unquote(name)[: limits.ID_CHARS],
            email=email and email[: limits.ID_CHARS],
        ),
    )


def memory_headers(request_id: str, conversation_id: str, status: str) -> RawHeaders:
    # An imported conversation may have any text for an id.
    fit = conversation_id.isprintable() and conversation_id == conversation_id.strip()
    return [
        (b"x-memory-request", request_id.encode()),
        (b"x-memory-conversation", (conversation_id if fit else quote(conversation_id)).encode()),
        (b"x-memory-status", status.encode()),
    ]


def _value(value: str) -> str | None:
    """An empty value, or a placeholder that the client left unfilled, counts as absent."""
    if not value or ("{{" in value and "}}" in value):
        return None
    try:
        return value.encode("latin-1").decode().strip() or None
    except UnicodeError:
        return value.strip() or None


def _one_of(name: str, value: str | None, choices: tuple[_Choice, ...]) -> _Choice | None:
    if value is None:
        return None
    for choice in choices:
        if choice == value.lower():
            return choice
    raise Invalid(f"{name} must be one of {', '.join(choices)}; it is {value[:50]!r}.")


def _is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        return False
    return True
