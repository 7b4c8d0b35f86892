"""The APIs that chat is served in. A new one is a folder beside this file and a row in `FORMATS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from prompt_layers.config import Config
from prompt_layers.routing import Route, route_for
from proxy.wire.api import Call, Relay, ReplyBridge
from proxy.wire.codec import Json
from proxy.wire.completions.relay import CompletionsRelay
from proxy.wire.completions.request import Completions
from proxy.wire.headers import bearer_of
from proxy.wire.markers import Markers
from proxy.wire.messages import bridge_request, caller, errors, models
from proxy.wire.messages.bridge_reply import MessagesBridge
from proxy.wire.messages.relay import MessagesRelay
from proxy.wire.messages.request import Messages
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
    needed: Callable[[Route], bool] | None = None
    """Set if the route alone tells. Otherwise each upstream is tried in the format itself."""
    keeps_errors: bool = True
    """The format's errors have the shape of those of Chat Completions."""


@dataclass(frozen=True, slots=True)
class TokenCounting:
    path: str
    is_fragment: Callable[[Json, Mapping[str, str]], bool]
    """Takes the body and the headers. A fragment of a prompt is counted without memory."""


def _openai_route(config: Config, model: str, headers: Mapping[str, str]) -> Route:
    return route_for(config, model)


def _openai_list(listed: list[Json]) -> Json:
    return {"object": "list", "data": listed}


def _unchanged(value: Json) -> Json:
    return value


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
    own_header: str | None = None
    """Its clients send this on every route."""
    find_route: Callable[[Config, str, Mapping[str, str]], Route] = _openai_route
    """Takes the model's name and the headers."""
    user_fields: Callable[[Json], Json] = _unchanged
    """Finds the fields of a body that name the user, and gives them OpenAI's names."""
    model_entry: Callable[[Json], Json] = _unchanged
    model_list: Callable[[list[Json]], Json] = _openai_list
    counting: TokenCounting | None = None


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
MESSAGES = WireFormat(
    path=Messages.path,
    history_field="messages",
    parse=Messages,
    relay=MessagesRelay,
    error_body=errors.error_body,
    read_key=caller.read_key,
    bridge=ChatBridge(
        bridge_request.to_chat, MessagesBridge, needed=lambda route: not route.anthropic, keeps_errors=False
    ),
    own_header="anthropic-version",
    find_route=caller.find_route,
    user_fields=caller.user_fields,
    model_entry=models.model_entry,
    model_list=models.model_list,
    counting=TokenCounting(f"{Messages.path}/count_tokens", caller.counts_a_fragment),
)
FORMATS = (COMPLETIONS, RESPONSES, MESSAGES)


def format_of_request(path: str, headers: Mapping[str, str]) -> WireFormat:
    """The path may start with the choices of a base URL. Without any sign, a route answers as Chat Completions does."""
    for each in FORMATS:
        if path.endswith(f"/v1{each.path}") or (each.counting and path.endswith(f"/v1{each.counting.path}")):
            return each
    return next((each for each in FORMATS if each.own_header and each.own_header in headers), COMPLETIONS)


def format_of_body(body: Json) -> WireFormat:
    """For a body that came without a path, as a preview's does."""
    return next((each for each in FORMATS if each.history_field in body), COMPLETIONS)
