"""A Chat Completions request: parsed for memory, and written again with the layers in it."""

from collections.abc import Sequence

from prompt_layers.chat import Prompt
from prompt_layers.errors import Invalid
from proxy.wire import api
from proxy.wire.codec import Json, as_count, as_object
from proxy.wire.content import (
    joined_text,
    message_item,
    paragraphs,
    split_instructions,
    with_attachment,
    with_layers_in_user_message,
)
from proxy.wire.markers import Markers

_THINKING_PARTS = ("thinking", "redacted_thinking")
_SIGNED_THINKING = ("thinking_blocks", "reasoning_details")


class Completions(api.Call):
    path = "/chat/completions"

    def __init__(self, body: Json, markers: Markers) -> None:
        super().__init__(body)
        messages = body.get("messages")
        if not isinstance(messages, list) or not messages:
            raise Invalid("`messages` must be a list of at least one message.")
        if not all(isinstance(message, dict) for message in messages):
            raise Invalid("Each entry of `messages` must be an object with a `role` and a `content`.")
        self._leading, self._rest = split_instructions(messages)
        self.instructions = joined_text(self._leading)
        self.items = [message_item(message, markers) for message in self._rest]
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
            kept[at - prompt.dropped] = with_attachment(self._rest[at], prompt.attachment, "text")
        for at in range(prompt.thinking_from - prompt.dropped):
            kept[at] = _without_thinking(kept[at])
        if prompt.in_user_message:
            kept = with_layers_in_user_message(kept, prompt, "text")
        body = self.body | {"messages": [*self._system_messages(prompt), *kept, *follow_ups]}
        if tools:
            body["tools"] = [*self.tools, *tools]
        return body

    def _system_messages(self, prompt: Prompt) -> list[Json]:
        """One message, since many chat templates accept no second system message."""
        if prompt.in_user_message or not (prompt.system or prompt.memory):
            return self._leading
        first = self._leading[0] if self._leading else {"role": "system"}
        contents = [prompt.system, *[each.get("content") for each in self._leading], prompt.memory]
        if not any(isinstance(content, list) for content in contents):
            return [first | {"content": paragraphs(prompt.system, self.instructions, prompt.memory)}]
        # Parts may carry fields of their own, such as a cache mark.
        parts: list[object] = []
        for content in filter(None, contents):
            parts += content if isinstance(content, list) else [{"type": "text", "text": content}]
        return [first | {"content": parts}]


def _without_thinking(message: Json) -> Json:
    kept = {name: value for name, value in message.items() if name not in _SIGNED_THINKING}
    if isinstance(content := kept.get("content"), list):
        kept["content"] = [part for part in content if as_object(part).get("type") not in _THINKING_PARTS]
    return kept
