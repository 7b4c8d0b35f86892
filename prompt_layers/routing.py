"""Where a model's requests go, and with which key. Only the operator's settings decide; a request gives just a name."""

import importlib
import logging
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from urllib.parse import urlsplit

from prompt_layers.caller import Mode
from prompt_layers.config import Config, ModelRow
from prompt_layers.errors import BadConfig, Invalid, NotFound
from prompt_layers.records import KEY_PREFIX

ECHO = "memstrata-echo"
OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com/v1"

_MODES: tuple[Mode, ...] = ("off", "read", "on")

_USUAL_KEY = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "api.deepseek.com": "DEEPSEEK_API_KEY",
    "api.groq.com": "GROQ_API_KEY",
    "api.mistral.ai": "MISTRAL_API_KEY",
    "api.perplexity.ai": "PERPLEXITYAI_API_KEY",
    "api.together.xyz": "TOGETHER_API_KEY",
    "api.x.ai": "XAI_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
}

# One of these shows that the operator means a provider to be used. Any other needs NAME_API_KEY or NAME_API_BASE.
_CONFIGURED_BY = {
    "azure": ("AZURE_API_BASE",),
    "bedrock": ("AWS_REGION_NAME", "AWS_BEARER_TOKEN_BEDROCK", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "ollama_chat": ("OLLAMA_API_BASE",),
    "together_ai": ("TOGETHERAI_API_KEY", "TOGETHER_API_KEY"),
    "vertex_ai": ("VERTEXAI_PROJECT",),
}

# Providers whose key is not, or not only, in NAME_API_KEY.
_KEY_VARIABLES = {
    "perplexity": ("PERPLEXITYAI_API_KEY", "PERPLEXITY_API_KEY"),
}

# LiteLLM writes the name into URLs, and for some providers takes a URL in its place.
_PLAIN_NAME = re.compile(r"(?!.*(?://|\.\.))[A-Za-z][\w-]*/[\w.:/@+-]+", re.ASCII)


class UnknownModel(NotFound):
    code = "model_not_found"


@dataclass(frozen=True, slots=True)
class Route:
    """Direct if it has a `url`, through LiteLLM if it has a `provider`, else the echo model."""

    model: str
    """The name to send."""
    url: str | None = None
    provider: str | None = None
    key: str | None = field(default=None, repr=False)
    takes_bearer: bool = False
    """Without `key`, the client's own token may be sent in its place."""
    window: int | None = None
    """As the table of models gives it."""
    bridge_responses: bool = False
    anthropic: bool = False
    """`url` is called in Anthropic's own API."""

    def endpoint(self, path: str) -> str:
        """A base URL may carry a query, such as Azure's `api-version`."""
        base, mark, query = (self.url or "").partition("?")
        return f"{base.rstrip('/')}{path}{mark}{query}"

    def litellm_arguments(self) -> dict[str, object]:
        arguments: dict[str, object] = {"model": self.model, "custom_llm_provider": self.provider, "max_retries": 0}
        return arguments | ({"api_key": self.key} if self.key else {})


def route_for(config: Config, model: str, environ: Mapping[str, str] = os.environ) -> Route:
    if model == ECHO:
        return Route(ECHO)
    for row in config.models:
        if (starred := _match(row.pattern, model)) is not None:
            return row_route(config, row, row.model.replace("*", starred) if row.model else model, environ)
    return default_route(config, model, environ)


def row_for(config: Config, model: str) -> ModelRow | None:
    return next((row for row in config.models if _match(row.pattern, model) is not None), None)


def allowed_mode(config: Config, model: str, asked: Mode) -> Mode:
    """The lesser of `asked` and the mode in the model's row."""
    if model == ECHO:
        return asked
    # `openai/gpt-5` reaches the same model as `gpt-5`.
    row = row_for(config, model) or row_for(config, model.partition("/")[2] or model)
    return min(asked, row.mode, key=_MODES.index) if row else asked


def row_route(config: Config, row: ModelRow, name: str, environ: Mapping[str, str] = os.environ) -> Route:
    key = _row_key(row, environ)
    if row.upstream:
        route = Route(name, url=row.upstream, key=_usual_key(config, row.upstream, environ))
    elif "/" in name and (row.model or not config.upstream_url):
        # A row vouches for the provider that it spells out, not for one that a client wrote in place of a star.
        vouched = (row.model or row.pattern).partition("/")[0] == name.partition("/")[0]
        if key and not vouched:
            raise UnknownModel(f"The table of models names no provider for {name[:100]!r}.")
        route = _provider_route(config, name, environ, vouched=vouched)
    else:
        route = default_route(config, name, environ)
    return replace(route, key=key or route.key, window=row.window, bridge_responses=row.bridge_responses)


def default_route(config: Config, model: str, environ: Mapping[str, str] = os.environ) -> Route:
    if "/" in model and not config.upstream_url:
        return _provider_route(config, model, environ, vouched=False)
    url = config.upstream_url or OPENAI_URL
    key = config.upstream_key.get_secret_value() if config.upstream_key else _usual_key(config, url, environ)
    return Route(model, url=url, key=key, takes_bearer=True)


def anthropic_route(config: Config, model: str, environ: Mapping[str, str] = os.environ) -> Route:
    """For a client of Anthropic's API: a bare name is Anthropic's, and Anthropic is called without LiteLLM."""
    row = row_for(config, model)
    if _left_to_anthropic(config, row, model):
        name = model
    elif (route := route_for(config, model, environ)).provider == "anthropic":
        name = route.model
    else:
        return replace(route, anthropic=_host_of(route.url or "") == _host_of(ANTHROPIC_URL))
    # Not ANTHROPIC_BASE_URL, which usually points at this proxy.
    base = environ.get("ANTHROPIC_API_BASE", "").strip().rstrip("/").removesuffix("/messages").removesuffix("/v1")
    return Route(
        name.removeprefix("anthropic/"),
        url=f"{base}/v1" if base else ANTHROPIC_URL,
        key=(_row_key(row, environ) if row else None) or _usual_key(config, ANTHROPIC_URL, environ),
        window=row.window if row else None,
        takes_bearer=True,
        anthropic=True,
    )


def _left_to_anthropic(config: Config, row: ModelRow | None, model: str) -> bool:
    """No setting sends the model elsewhere."""
    if config.upstream_url or model == ECHO or (row and (row.upstream or row.model)):
        return False
    if "/" in model:
        return model.startswith("anthropic/") and row is None
    # A row's key is for the provider whose models it names.
    return not (row and row.key_variable) or model.startswith("claude")


def _row_key(row: ModelRow, environ: Mapping[str, str]) -> str | None:
    if not row.key_variable:
        return None
    if not (key := environ.get(row.key_variable, "").strip()):
        raise BadConfig(f"The variable {row.key_variable}, the key of the models {row.pattern!r}, is not set.")
    return key


def is_hosted(url: str) -> bool:
    """It is a known provider's, and no server of the operator's own."""
    return _host_of(url) in _USUAL_KEY


@lru_cache(maxsize=256)
def _host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def _provider_route(config: Config, model: str, environ: Mapping[str, str], *, vouched: bool) -> Route:
    if not _PLAIN_NAME.fullmatch(model):
        raise Invalid("A model's name must read provider/model, in letters, digits and . : / @ + - _")
    provider, _, name = model.partition("/")
    if provider == "openai":
        # Never through LiteLLM, which reads OPENAI_BASE_URL: that usually points at this proxy.
        if config.upstream_url:
            return Route(name, url=OPENAI_URL, key=_usual_key(config, OPENAI_URL, environ))
        return replace(default_route(config, "", environ), model=name)
    if provider == "ollama":
        provider = "ollama_chat"  # LiteLLM's "ollama" flattens the messages into one text
    stem = provider.upper().replace("-", "_")
    key_variables = _KEY_VARIABLES.get(provider, (f"{stem}_API_KEY",))
    variables = _CONFIGURED_BY.get(provider, (*key_variables, f"{stem}_API_BASE"))
    if not vouched and (stem == "MEMSTRATA" or not any(environ.get(each) for each in variables)):
        raise UnknownModel(
            f"The provider of {model[:100]!r} is not configured. Set {variables[0]}, add the model to "
            "memstrata.toml, or set MEMSTRATA_UPSTREAM_URL to a server that knows this name."
        )
    # Left without a key, LiteLLM lends OPENAI_API_KEY to servers that speak OpenAI's protocol.
    key = None if provider in _CONFIGURED_BY else next(filter(None, map(environ.get, key_variables)), "none")
    return Route(f"{provider}/{name}", provider=provider, key=key)


def _usual_key(config: Config, url: str, environ: Mapping[str, str]) -> str | None:
    variable = _USUAL_KEY.get(_host_of(url))
    if not variable or not (key := environ.get(variable, "").strip()):
        return None
    # A shell that is set up as a client of this proxy has our own key in OPENAI_API_KEY.
    ours = key.startswith(KEY_PREFIX) or (config.api_key and key == config.api_key.get_secret_value())
    return None if ours else key


def _match(pattern: str, model: str) -> str | None:
    """What the pattern's first star stands for; None if it does not match. Case is ignored, as some servers do."""
    if "*" not in pattern:
        return "" if pattern.casefold() == model.casefold() else None
    found = re.fullmatch("(.*?)".join(map(re.escape, pattern.split("*"))), model, re.DOTALL | re.IGNORECASE)
    return found.group(1) if found else None


def load_litellm() -> ModuleType:
    """Blocks for seconds the first time."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it looks for .env files of its own
    litellm = importlib.import_module("litellm")
    settings = {
        "telemetry": False,
        "suppress_debug_info": True,
        "turn_off_message_logging": True,
        "ssl_verify": ssl.get_default_verify_paths().cafile or True,  # the system's authorities, not certifi's
        "user_url_validation": True,  # a URL in a message is fetched only from a public address, at each redirect too
        "drop_params": True,
        "modify_params": True,  # Anthropic and Bedrock refuse earlier tool calls in a request that has no tools
    }
    for name, value in settings.items():
        setattr(litellm, name, value)
    # Its error logs quote requests and replies.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
