"""What a Messages request says of its sender: the key, the user, and the model's window."""

import re
from collections.abc import Mapping
from dataclasses import replace

from prompt_layers.config import Config
from prompt_layers.records import KEY_PREFIX
from prompt_layers.routing import Route, anthropic_route
from proxy.wire.codec import Json, as_object, as_text
from proxy.wire.headers import bearer_of

_SESSION_ID = re.compile(r'"session_id"|_session_[0-9a-f-]{36}')
_LONG_WINDOW = 1_000_000


def read_key(headers: Mapping[str, str]) -> str:
    """If there are two, one of ours counts. It is then checked, and neither goes upstream."""
    bearer = bearer_of(headers)
    api_key = headers.get("x-api-key", "").strip()
    return api_key if api_key.startswith(KEY_PREFIX) else bearer or api_key


def user_fields(body: Json) -> Json:
    """Claude Code's `user_id` names a session, and would make a new user of each."""
    user = as_object(body.get("metadata")).get("user_id")
    return {} if _SESSION_ID.search(as_text(user)) else {"user": user}


def find_route(config: Config, model: str, headers: Mapping[str, str]) -> Route:
    route = anthropic_route(config, model)
    if route.anthropic and not route.window and "context-1m" in headers.get("anthropic-beta", ""):
        return replace(route, window=_LONG_WINDOW)
    return route


def counts_a_fragment(body: Json, headers: Mapping[str, str]) -> bool:
    """Claude Code counts files, tools and parts of its prompt one by one, and adds them up."""
    return "x-claude-code-session-id" in headers and not body.get("system")
