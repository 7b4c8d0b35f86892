"""The APIs that chat is served in. A new one is a folder beside this file and a row in `FORMATS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proxy.wire.api import Call, Relay, ReplyBridge
from proxy.wire.codec import Json
from proxy.wire.completions.relay import CompletionsRelay
from proxy.wire.completions.request import Completions
from proxy.wire.headers import bearer_of
from proxy.wire.markers import Markers
from proxy.wire.responses.bridge_reply import Bridge
from proxy.wire.responses.bridge_request import to_chat
from proxy.wire.responses.relay import ResponsesRelay
from proxy.wire.responses.request import Responses


@dataclass(frozen=True, slots=True)
class ChatBridge:
    """How a format is served by an upstream that has only Chat Completions."""

    request: Callable[[Json], Json]
    reply: Callable[[Json, float], ReplyBridge]
    """Takes the request's body and the time."""


@dataclass(frozen=True, slots=True)
class WireFormat:
    path: str
    """Follows /v1 at the proxy, and the base URL at an upstream."""
    history_field: str
    """The field of a body that holds the messages."""
    parse: Callable[[Json, Markers], Call]
    relay: Callable[[Json, frozenset[str]], Relay]
    """Takes the client's body and the names of the memory tools."""
    error_body: Callable[[int, Json], Json]
    """Takes the status, and an error with OpenAI's fields: `message`, `type`, `param` and `code`."""
    read_key: Callable[[Mapping[str, str]], str]
    """Finds the client's key in the headers."""
    bridge: ChatBridge | None = None
    has_response_chains: bool = False
    """A request may name an earlier response instead of sending its history."""


def _openai_error(status: int, error: Json) -> Json:
    return {"error": error}


COMPLETIONS = WireFormat(
    path=Completions.path,
    history_field="messages",
    parse=Completions,
    relay=CompletionsRelay,
    error_body=_openai_error,
    read_key=bearer_of,
)
RESPONSES = WireFormat(
    path=Responses.path,
    history_field="input",
    parse=Responses,
    relay=ResponsesRelay,
    error_body=_openai_error,
    read_key=bearer_of,
    bridge=ChatBridge(to_chat, Bridge),
    has_response_chains=True,
)
FORMATS = (COMPLETIONS, RESPONSES)


def format_of_path(path: str) -> WireFormat:
    """The path may start with the choices of a base URL. Routes other than chat answer as Chat Completions does."""
    return next((each for each in FORMATS if path.endswith(f"/v1{each.path}")), COMPLETIONS)


def format_of_body(body: Json) -> WireFormat:
    """For a body that came without a path, as a preview's does."""
    return next((each for each in FORMATS if each.history_field in body), COMPLETIONS)
