"""What each wire format implements: a `Call` for the request and a `Relay` for the reply. Neither does I/O."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from prompt_layers import limits
from prompt_layers.caller import Mode
from prompt_layers.chat import Item, Prompt
from prompt_layers.errors import Invalid
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text
from proxy.wire.sse import Event

_MOST_TOOLS = 128
_CLIENT_TOOL_TYPES = ("function", "custom", "namespace")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


class Relay(ABC):
    """Joins the upstream's replies to a turn into one for the client, without the calls of memory tools."""

    def __init__(self, hidden: frozenset[str]) -> None:
        self.hidden = hidden
        self.over = False
        """This round's stream has sent its last event."""
        self.complete = False
        """This round ended normally."""
        self.failed = False
        """The upstream reported an error inside its reply."""
        self.calls_client = False
        self.follow_ups: list[Json] = []
        """The hidden rounds so far, as they go upstream."""
        self.usage: Json = {}
        """The token counts of this round."""
        self.earlier_usage: Json = {}

    def upstream_ids(self) -> set[str]:
        """Of what the upstream keeps of this reply, which the client may name in a later request."""
        return set()

    @abstractmethod
    def take_whole(self, reply: Json, raw: bytes) -> None: ...

    @abstractmethod
    def take_event(self, event: Event) -> bytes:
        """The bytes to send to the client now. The reply's end is held back until `ending`."""

    @abstractmethod
    def memory_calls(self) -> list[ToolCall]:
        """The calls of memory tools that the model waits for, once a round is complete."""

    @abstractmethod
    def next_round(self, results: Sequence[str]) -> bytes:
        """Takes the results of `memory_calls`, and returns this round's bytes that were not sent yet."""

    @abstractmethod
    def ending(self) -> bytes:
        """The whole reply, or a stream's last frames."""

    @abstractmethod
    def failure(self, error: Json) -> bytes:
        """The last frames of a stream that broke."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def prompt_tokens(self) -> tuple[int | None, int | None]:
        """The first round's prompt tokens, and how many of them were cached."""


class Call(ABC):
    """A client's request, parsed. The constructor raises Invalid for a malformed body."""

    path: ClassVar[str]
    instructions: str
    items: Sequence[Item]
    """One for each of the request's messages after the leading instructions."""
    reply_tokens: int | None
    reply_format: Json
    implied_mode: Mode | None = None
    """Set if the format's own signs show that the request is no turn of the user's."""

    def __init__(self, body: Json) -> None:
        self.body = body
        self.model = model_of(body)
        self.tools: list[Any] = body.get("tools") or []
        if not isinstance(self.tools, list):
            raise Invalid("`tools` must be a list.")

    @abstractmethod
    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        """The body for the upstream. `tools` are ours, in the form of Chat Completions."""

    @property
    def wants_json(self) -> bool:
        return self.reply_format.get("type") in ("json_object", "json_schema")

    @property
    def leaves_tools_to_model(self) -> bool:
        return self.body.get("tool_choice") in (None, "auto")

    @property
    def reasoning_effort(self) -> str:
        return as_text(self.body.get("reasoning_effort") or as_object(self.body.get("reasoning")).get("effort"))

    @property
    def has_hosted_tools(self) -> bool:
        """Whether it asks for a tool that the provider runs, such as web search."""
        if self.body.get("web_search_options") is not None:
            return True
        for tool in as_objects(self.tools):
            if tool.get("type") not in _CLIENT_TOOL_TYPES and "input_schema" not in tool:
                return True
        return False

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        """False where more tools would change the form of the answer, or be mistaken for the client's."""
        if not self.leaves_tools_to_model or self.wants_json:
            return False
        theirs = [tool_name(tool) for tool in as_objects(self.tools)]
        return len(theirs) + len(ours) <= _MOST_TOOLS and not any(tool_name(tool) in theirs for tool in ours)

    def latest_user_item(self) -> int | None:
        for at in range(len(self.items) - 1, -1, -1):
            if self.items[at].role == "user" and self.items[at].words is not None:
                return at
        return None


class ReplyBridge(Protocol):
    """Rewrites a Chat Completions reply in another format. Its methods return the frames of a stream."""

    response: Json
    """The whole reply, after `end`."""
    reason: str
    """The upstream's `finish_reason`, once it has given one."""

    def begin(self) -> bytes: ...

    def take(self, chunk: Json) -> bytes: ...

    def end(self) -> bytes: ...


def model_of(body: Json) -> str:
    """Servers with a single model need no name."""
    model = "" if body.get("model") is None else body["model"]
    if not (isinstance(model, str) and len(model) <= limits.MODEL_CHARS and model.isprintable()):
        raise Invalid(f"`model` must be a name of at most {limits.MODEL_CHARS} printable characters.")
    return model


def tool_name(tool: Json) -> str:
    return as_text(tool.get("name") or as_object(tool.get("function") or tool.get("custom")).get("name"))


def first_count(body: Json, *names: str) -> int | None:
    for name in names:
        if name in body and (count := as_count(body[name])):
            return count
    return None


def add_usage(earlier: Json, later: Json) -> Json:
    total = earlier | later
    for name, value in earlier.items():
        other = later.get(name)
        if isinstance(value, dict):
            total[name] = add_usage(value, as_object(other))
        elif type(value) in (int, float):
            total[name] = value + other if type(other) in (int, float) else value
    return total
