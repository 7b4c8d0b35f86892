"""What a turn needs of an API. Chat Completions and Responses each provide a `Call` and a `Relay`; neither does I/O."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from prompt_layers import limits
from prompt_layers.caller import Mode
from prompt_layers.chat import ChatRequest, Item, Prompt
from prompt_layers.errors import Invalid
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps
from proxy.wire.headers import Controls
from proxy.wire.markers import Markers
from proxy.wire.sse import Event

CHAT, RESPONSES = "/chat/completions", "/responses"
INSTRUCTION_ROLES = ("system", "developer")
JSON_FORMATS = ("json_object", "json_schema")
_MEDIA_TOKENS = 1000
_MOST_TOOLS = 128
_new = tuple.__new__  # a named tuple's own constructor costs as much as all the rest of reading a message


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


class Relay(ABC):
    """Makes one reply for the client of the upstream's replies to a turn, hiding the calls of memory tools."""

    def __init__(self, hidden: frozenset[str]) -> None:
        self.hidden = hidden
        self.over = False
        """This round's stream has said its last."""
        self.complete = False
        """This round ended as it should."""
        self.failed = False
        """The upstream reported an error inside its reply."""
        self.calls_client = False
        self.follow_ups: list[Json] = []
        """The hidden rounds so far, as they go upstream."""
        self.usage: Json = {}
        """Of this round."""
        self.earlier_usage: Json = {}

    @abstractmethod
    def take_whole(self, reply: Json, raw: bytes) -> None: ...

    @abstractmethod
    def take_event(self, event: Event) -> bytes:
        """What the client may have now. The reply's end is held back until `ending`."""

    @abstractmethod
    def memory_calls(self) -> list[ToolCall]:
        """Those that the model waits for, once a round is complete."""

    @abstractmethod
    def next_round(self, results: Sequence[str]) -> bytes:
        """Takes the results of `memory_calls`, and gives what the client is still owed of this round."""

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
        """Those of the first round, and how many of them were cached."""


class Call(ABC):
    """A client's request. Making one raises Invalid if the body cannot be one."""

    path: ClassVar[str]
    instructions: str
    items: Sequence[Item]
    """One for each of the request's messages after the leading instructions."""
    reply_tokens: int | None
    reply_format: Json

    def __init__(self, body: Json) -> None:
        self.body = body
        self.model = model_of(body)
        self.tools: list[Any] = body.get("tools") or []
        if not isinstance(self.tools, list):
            raise Invalid("`tools` must be a list.")

    @abstractmethod
    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        """The body for the upstream. `tools` are ours, in the form of Chat Completions."""

    @abstractmethod
    def relay(self, hidden: frozenset[str]) -> Relay: ...

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        """False where more tools would change the form of the answer, or be mistaken for the client's."""
        if self.body.get("tool_choice") not in (None, "auto") or self.reply_format.get("type") in JSON_FORMATS:
            return False
        if not self.tools:
            return True
        theirs = [tool_name(tool) for tool in as_objects(self.tools)]
        return len(theirs) + len(ours) <= _MOST_TOOLS and not any(tool_name(tool) in theirs for tool in ours)

    def inner(self, controls: Controls, markers: Markers, resumes_at: int | None = None) -> ChatRequest:
        mode = self._mode(controls, markers)
        schemas = list(filter(None, (self.tools, self.body.get("functions"), self.reply_format)))
        return ChatRequest(
            model=self.model,
            instructions=self.instructions,
            items=self.items,
            mode=mode,
            client=controls.client,
            conversation_id=controls.conversation_id,
            reply_tokens=self.reply_tokens,
            tools_text=dumps(schemas).decode() if schemas else "",
            resumes_at=resumes_at,
            resends_all=controls.resends_all,
            abridged=controls.conversation_id is not None and self._is_abridged(markers),
            teaches=mode != "on" or not self._is_role_play(markers),
        )

    def latest_user_item(self) -> int | None:
        for at in range(len(self.items) - 1, -1, -1):
            if self.items[at].role == "user" and self.items[at].words is not None:
                return at
        return None

    def _mode(self, controls: Controls, markers: Markers) -> Mode:
        if markers.is_housekeeping(self.instructions) or self._asks_housekeeping(markers):
            return "off"
        # LangChain and Instructor get structured output by forcing one function.
        choice = self.body.get("tool_choice") or self.body.get("function_call")
        forced = isinstance(choice, dict) and tool_name(choice)
        return controls.mode or ("read" if forced or self.reply_format.get("type") in JSON_FORMATS else "on")

    def _asks_housekeeping(self, markers: Markers) -> bool:
        """The request may stand before a closing note, or before the first words of the reply."""
        for item in reversed(self.items[-3:]):
            if item.role == "user":
                # A wrapped document may quote anything.
                wrapped = item.words is not item.text and not markers.opens_housekeeping(item.text)
                return markers.is_housekeeping(item.words or "" if wrapped else item.text)
            if item.role in INSTRUCTION_ROLES and markers.is_housekeeping(item.text):
                return True
        return False

    def _is_abridged(self, markers: Markers) -> bool:
        summaries = markers.summaries
        return any(map(self.instructions.__contains__, summaries)) or any(
            item.text.startswith(summaries) for item in self.items if item.words is None and item.role != "tool"
        )

    def _is_role_play(self, markers: Markers) -> bool:
        items, notes, openings = self.items, [], []
        for role, text, words, _ in items if len(items) <= 12 else (*items[:3], *items[-9:]):
            if role == "user" and words:
                openings.append(words[:200])
            elif role in INSTRUCTION_ROLES:
                notes.append(text[:200])
        if markers.instructions_start_role_play(self.instructions, "\n".join(notes)):
            return True
        return markers.user_starts_role_play("\n".join(openings))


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


def read_content(content: object) -> tuple[str, int]:
    """Its text, and an estimate of the tokens of its other parts."""
    if content is None or isinstance(content, str):
        return content or "", 0
    if not isinstance(content, list):
        raise Invalid("A message's `content` must be a string, a list of parts or null.")
    texts = [part if isinstance(part, str) else as_object(part).get("text") for part in content]
    found = [text for text in texts if isinstance(text, str)]
    return "\n".join(found), _MEDIA_TOKENS * (len(texts) - len(found))


def message_item(message: Json, markers: Markers) -> Item:
    role, text, extra = message.get("role"), message.get("content"), 0
    if type(text) is not str:
        text, extra = read_content(text)
    if role == "user":
        return _new(Item, (role, text, markers.user_words(text), extra))
    if role == "assistant":
        words = markers.assistant_words(text) or None
        if len(message) > 2 and (calls := message.get("tool_calls") or message.get("function_call")):
            text += dumps(calls).decode()
        return _new(Item, (role, text, words, extra))
    if not isinstance(role, str):
        raise Invalid("Each message must have a `role`.")
    return Item(role, text, None, extra)


def attached(message: Json, attachment: str, part_type: str) -> Json:
    content = message.get("content")
    if isinstance(content, list):
        return message | {"content": [*content, {"type": part_type, "text": attachment}]}
    return message | {"content": paragraphs(as_text(content), attachment)}


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def add_usage(earlier: Json, later: Json) -> Json:
    total = earlier | later
    for name, value in earlier.items():
        other = later.get(name)
        if isinstance(value, dict):
            total[name] = add_usage(value, as_object(other))
        elif type(value) in (int, float):
            total[name] = value + other if type(other) in (int, float) else value
    return total
