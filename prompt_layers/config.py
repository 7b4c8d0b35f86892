"""The operator's settings. A flag beats a variable, which beats `.env`, which beats `memstrata.toml`."""

import io
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from prompt_layers.caller import Mode
from prompt_layers.errors import BadConfig
from prompt_layers.records import USUAL_SWITCHES, Switches

PREFIX = "MEMSTRATA_"
_OUR_LINES = (PREFIX, f"export {PREFIX}")
RecallMode = Literal["tools", "inline", "off"]


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        parts = urlsplit(value)
        if parts.scheme not in schemes or not (parts.hostname or parts.scheme == "unix"):
            raise ValueError(f"must be a URL that starts with {' or '.join(f'{each}://' for each in schemes)}")
        parts.port  # noqa: B018  (raises on a bad port)
        return value.rstrip("/")

    return AfterValidator(check)


def _time_of_day(value: str) -> str:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", value):
        raise ValueError("must be a time of day such as 03:00")
    return value


def _origin(value: str) -> str:
    origin = value.strip().rstrip("/").lower()
    if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^\s/?#@*]+", origin):
        raise ValueError("must be origins such as https://app.example.com, without a path")
    return origin


def _existing_folder(value: Path) -> Path:
    if not value.expanduser().is_dir():
        raise ValueError(f"{value} is not a folder")
    return value.expanduser().absolute()


HttpUrl = Annotated[str, _url("http", "https")]
RedisUrl = Annotated[str, _url("redis", "rediss", "unix")]
Positive = Annotated[int, Field(gt=0)]
Duration = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelRow(_Strict):
    """A `[[models]]` entry of `memstrata.toml`. The first whose pattern matches is used."""

    pattern: str
    """A model's name; `*` stands for any text."""
    upstream: HttpUrl | None = None
    """An OpenAI-compatible base URL."""
    model: str | None = None
    """The name to send instead; without `upstream`, `provider/model` goes through LiteLLM."""
    key_variable: str | None = None
    window: Positive | None = None
    bridge_responses: bool = False
    """Serve the Responses API through Chat Completions, though the upstream answers to it."""
    mode: Mode = "on"
    """The most that requests for these models get."""


class AppDefaults(_Strict):
    """An `[apps.NAME]` table: the switches of users who have not set their own, and what to keep."""

    saved_memory: bool = True
    chat_history: bool = True
    infer: bool = True
    allow_sensitive: bool = False
    extract: Annotated[str, Field(max_length=2_000)] = ""
    """Tells the worker model what is worth keeping."""


class Config(_Strict):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8400
    processes: Annotated[int, Field(ge=1, le=256)] = 1
    drain_seconds: Duration = 20
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    upstream_url: HttpUrl | None = None
    upstream_key: SecretStr | None = None
    connect_timeout: Duration = 10
    idle_timeout: Duration = 600
    models: tuple[ModelRow, ...] = ()
    markers_file: Path | None = None

    api_key: SecretStr | None = None
    shared_ids: str = ""
    requests_per_minute: Annotated[int, Field(ge=0)] = 6_000
    cors_origins: tuple[Annotated[str, AfterValidator(_origin)], ...] = ()
    apps: dict[str, AppDefaults] = {}

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("memstrata")
    )
    redis_url: RedisUrl | None = None
    queue_redis_url: RedisUrl | None = None
    purge_journal: bool = False

    system_prompt: str = ""
    template_dir: Annotated[Path, AfterValidator(_existing_folder)] | None = None
    context_tokens: Annotated[int, Field(ge=256)] | None = None
    memory_tokens: Annotated[int, Field(ge=0)] | None = None
    recent_items: Annotated[int, Field(ge=0, le=200)] = 15
    recall: RecallMode = "tools"
    on_conflict: Literal["replace", "refuse"] = "replace"

    worker_model: str | None = None
    worker_daily_tokens: Positive = 2_000_000
    insights_at: Annotated[str, AfterValidator(_time_of_day)] = "03:00"
    insights_every_days: Duration = 7
    verbatim_days: Duration | None = None
    retention_days: Duration | None = None

    embedder: str = "multilingual"
    embedder_url: HttpUrl | None = None
    embedder_key: SecretStr | None = None
    search_cache_mb: Positive = 256
    milvus_uri: str | None = None
    milvus_token: SecretStr | None = None

    @field_validator("log_level", "recall", "on_conflict", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    def extract_for(self, app: str) -> str:
        return self.apps[app].extract.strip() if app in self.apps else ""

    def switches_for(self, app: str) -> Switches:
        defaults = self.apps.get(app)
        return Switches(**defaults.model_dump(exclude={"extract"})) if defaults else USUAL_SWITCHES


def load_config(file: Path | None = None, flags: Mapping[str, object] | None = None) -> Config:
    """Flags that are None count as not given.

    Variables of `.env` that the environment lacks are added to it, since providers' keys are read from there.
    """
    _load_dotenv(Path(".env"))
    if file is None and (named := os.environ.get(f"{PREFIX}CONFIG")):
        file = Path(named)
    path = file or Path("memstrata.toml")
    try:
        table = tomllib.loads(_read(path, required=file is not None))
    except tomllib.TOMLDecodeError as error:
        raise BadConfig(f"{path} is not valid TOML: {error}") from None

    values: dict[str, Any] = {name.lower(): value for name, value in table.items()}
    places = {name: f"{name} in {path}" for name in values}
    for name in ("data_dir", "template_dir", "markers_file"):
        if isinstance(values.get(name), str):
            values[name] = path.parent / os.path.expanduser(values[name])  # noqa: PTH111  (it never raises)
    for name in Config.model_fields:
        text = _variable(variable := PREFIX + name.upper())
        # Kubernetes sets MEMSTRATA_PORT=tcp://… in every pod once a service is named memstrata.
        if text and not (name == "port" and text.startswith("tcp://")):
            values[name], places[name] = text, variable
    for name, flag in (flags or {}).items():
        if flag is not None:
            values[name], places[name] = flag, f"--{name.replace('_', '-')}"
    try:
        return Config(**values)
    except ValidationError as error:
        first = error.errors()[0]
        top, *inner = map(str, first["loc"])
        cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        where = places.get(top, top) + (f" ({'.'.join(inner)})" if inner else "")
        raise BadConfig(f"Bad setting {where}: {cause}") from None


def _load_dotenv(path: Path) -> None:
    text = _read(path, required=False)
    for binding in parse_stream(io.StringIO(text)):
        # Skipping such a line could start the proxy without its key. Other programs' lines are not ours to judge.
        if (binding.error or binding.value is None) and binding.original.string.lstrip().startswith(_OUR_LINES):
            blank = binding.original.string[: -len(binding.original.string.lstrip())]
            line = binding.original.line + blank.count("\n")
            raise BadConfig(f"Cannot read line {line} of {path}: write NAME=value, and close any quotes")
    for name, value in dotenv_values(stream=io.StringIO(text)).items():
        if value is not None and "=" not in name and not _variable(name):
            os.environb[name.encode()] = value.encode()


def _variable(name: str) -> str:
    """As UTF-8, whatever the locale. An empty one counts as unset: Compose passes on unset ones that way."""
    return os.environb.get(name.encode(), b"").decode(errors="surrogateescape").strip()


def _read(path: Path, *, required: bool) -> str:
    """Windows editors and shells write byte-order marks, CRLF and UTF-16."""
    if not required and not path.is_file():
        return ""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise BadConfig(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = ""
    if (data and not text and len(data) > 3) or "\0" in text:
        raise BadConfig(f"Cannot read {path}: it is not UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")
