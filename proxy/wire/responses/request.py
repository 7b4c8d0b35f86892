"""A Responses request: parsed for memory, and written again with the layers in its `instructions`."""

from collections.abc import Sequence

from prompt_layers import limits
from prompt_layers.chat import Item, Prompt
from prompt_layers.errors import Invalid
from proxy.wire import api
from proxy.wire.codec import Json, as_object, as_objects, as_text
from proxy.wire.content import (
    joined_text,
    message_item,
    paragraphs,
    read_content,
    split_instructions,
    with_attachment,
    with_layers_in_user_message,
)
from proxy.wire.markers import Markers
from proxy.wire.responses.reasoning import is_orphan, without_reasoning


class Responses(api.Call):
    path = "/responses"

    def __init__(self, body: Json, markers: Markers) -> None:
        super().__init__(body)
        if not isinstance(body.get("instructions"), str | None):
            raise Invalid("`instructions` must be a string.")
        self._leading, self._rest = split_instructions(input_items(body))
        self.instructions = paragraphs(body.get("instructions") or "", joined_text(self._leading))
        self.items = _join_replies([_item(entry, markers) for entry in self._rest])
        self.reply_tokens = api.first_count(body, "max_output_tokens")
        self.reply_format = as_object(as_object(body.get("text")).get("format"))

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        # With the first two, the upstream runs or stores tool calls unseen by us. A stored prompt has its own tools.
        elsewhere = any(self.body.get(name) for name in ("background", "conversation", "prompt"))
        return not elsewhere and super().takes_tools(ours)

    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        body = dict(self.body)
        if (prompt.system or prompt.memory) and not prompt.in_user_message:
            body["instructions"] = paragraphs(prompt.system, body.get("instructions") or "", prompt.memory)
        if tools:
            # Unlike Chat Completions, this API takes a function as strict unless told otherwise.
            body["tools"] = [*self.tools, *({"type": "function", "strict": False} | each["function"] for each in tools)]
        kept = self._kept_items(prompt)
        if follow_ups or kept != self._rest:
            body["input"] = [*self._leading, *kept, *follow_ups]
            if isinstance(self.body.get("input"), str) and not follow_ups:
                body["input"] = kept[0]["content"]
        return body

    def _kept_items(self, prompt: Prompt) -> list[Json]:
        kept = self._rest[prompt.dropped :]
        if prompt.attachment and (at := self.latest_user_item()) is not None:
            kept[at - prompt.dropped] = with_attachment(self._rest[at], prompt.attachment, "input_text")
        earlier = max(prompt.thinking_from - prompt.dropped, 0)
        kept[:earlier] = without_reasoning(kept[:earlier])
        if prompt.in_user_message:
            kept = with_layers_in_user_message(kept, prompt, "input_text")
        return [item for item in kept if not is_orphan(item)]

    def own_instructions(self, prompt: Prompt) -> tuple[int, int] | None:
        """Where the client's instructions stand in those of `outgoing`."""
        if (theirs := self.body.get("instructions")) is None:
            return None
        start = len(prompt.system) + 2 if prompt.system and not prompt.in_user_message else 0
        return start, start + len(theirs)


def input_items(body: Json) -> list[Json]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if given is None and any(body.get(name) for name in ("previous_response_id", "conversation", "prompt")):
        return []
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        raise Invalid("`input` must be a string or a list of objects.")
    return given


def _join_replies(items: list[Item]) -> list[Item]:
    """A response may hold several messages. They were stored as one reply, and must be recognised as one."""
    earlier = None
    for at, item in enumerate(items):
        if item.role != "assistant":
            earlier = None
        elif item.words:
            if earlier is not None:
                words = paragraphs((items[earlier].words or "")[: limits.MESSAGE_CHARS], item.words)
                items[at] = item._replace(words=words)
                items[earlier] = items[earlier]._replace(words=None)
            earlier = at
    return items


def _item(entry: Json, markers: Markers) -> Item:
    kind = entry.get("type")
    if kind == "message" or "role" in entry or (kind is None and "id" not in entry):
        return message_item(entry, markers)
    if isinstance(output := entry.get("output"), str | list):
        text, extra_tokens = read_content(output)
        return Item("tool", text, None, extra_tokens)
    if kind == "reasoning":
        return Item(
            "assistant", "\n".join(as_text(each.get("text")) for each in as_objects(entry.get("summary"))), None
        )
    return Item("assistant", as_text(entry.get("name")) + as_text(entry.get("arguments") or entry.get("input")), None)
