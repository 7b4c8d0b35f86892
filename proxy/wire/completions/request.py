"""A Chat Completions request: to the inner form, and back with a prompt applied."""

from collections.abc import Sequence

from prompt_layers.chat import Prompt
from prompt_layers.errors import Invalid
from proxy.wire import api
from proxy.wire.codec import Json, as_count, as_object
from proxy.wire.completions.relay import CompletionsRelay
from proxy.wire.markers import Markers


class Completions(api.Call):
    path = api.CHAT

    def __init__(self, body: Json, markers: Markers) -> None:
        super().__init__(body)
        messages = body.get("messages")
        if not isinstance(messages, list) or not messages:
            raise Invalid("`messages` must be a list of at least one message.")
        if not all(isinstance(message, dict) for message in messages):
            raise Invalid("Each entry of `messages` must be an object with a `role` and a `content`.")
        leading = 0
        while leading < len(messages) and messages[leading].get("role") in api.INSTRUCTION_ROLES:
            leading += 1
        self._leading: list[Json] = messages[:leading]
        self._rest: list[Json] = messages[leading:]
        instructions = [api.read_content(each.get("content"))[0] for each in self._leading]
        self.instructions = api.paragraphs(*instructions)
        self.items = [api.message_item(message, markers) for message in self._rest]
        self.reply_tokens = api.first_count(body, "max_completion_tokens", "max_tokens")
        self.reply_format = as_object(body.get("response_format"))
        self._choices = as_count(body.get("n")) or 1

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        # A spoken reply cannot be joined from several rounds.
        plain = self._choices == 1 and not self.body.get("functions") and not self.body.get("audio")
        return plain and super().takes_tools(ours)

    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        kept = self._rest[prompt.dropped :]
        if prompt.attachment and (at := self.latest_user_item()) is not None:
            kept[at - prompt.dropped] = api.attached(self._rest[at], prompt.attachment, "text")
        body = self.body | {"messages": [*self._head(prompt), *kept, *follow_ups]}
        if tools:
            body["tools"] = [*self.tools, *tools]
        return body

    def relay(self, hidden: frozenset[str]) -> CompletionsRelay:
        return CompletionsRelay(hidden, self._choices)

    def _head(self, prompt: Prompt) -> list[Json]:
        """One message, since many chat templates accept no second system message."""
        if not (prompt.system or prompt.memory):
            return self._leading
        first = self._leading[0] if self._leading else {"role": "system"}
        contents = [prompt.system, *[each.get("content") for each in self._leading], prompt.memory]
        if list not in map(type, contents):
            return [first | {"content": api.paragraphs(prompt.system, self.instructions, prompt.memory)}]
        # Parts may carry fields of their own, such as a cache mark.
        parts: list[object] = []
        for content in filter(None, contents):
            parts += content if isinstance(content, list) else [{"type": "text", "text": content}]
        return [first | {"content": parts}]
