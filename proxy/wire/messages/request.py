"""A Messages request: parsed for memory, and written again with the layers after the client's `system`."""

from collections.abc import Sequence

from prompt_layers.caller import Mode
from prompt_layers.chat import Item, Prompt
from prompt_layers.errors import Invalid
from proxy.wire import api
from proxy.wire.codec import Json, as_count, as_object
from proxy.wire.content import joined_text, paragraphs, split_instructions, with_attachment, with_layers_in_user_message
from proxy.wire.markers import Markers
from proxy.wire.messages.blocks import blocks_of, flattened, measure, of_type, reply_text, text_block, texts_of
from proxy.wire.messages.cache_marks import layers_mark
from proxy.wire.messages.thinking import upstream_drops_stale_thinking, without_fixed_budget, without_thinking

_MOST_REPLY_TOKENS = 20_000
"""`max_tokens` is required, so agents send the model's maximum. Keeping that much room would cut their history."""


class Messages(api.Call):
    path = "/messages"

    def __init__(self, body: Json, markers: Markers) -> None:
        super().__init__(body)
        _check(body)
        self._leading, self._rest = split_instructions(body["messages"])
        self.instructions = paragraphs(*texts_of(blocks_of(body.get("system"))), joined_text(self._leading))
        self.items = [_item(message, markers) for message in self._rest]
        self.reply_tokens = min(api.first_count(body, "max_tokens") or 0, _MOST_REPLY_TOKENS) or None
        self.reply_format = reply_format(body)
        self.implied_mode = _implied_mode(body, markers)

    @property
    def leaves_tools_to_model(self) -> bool:
        choice = self.body.get("tool_choice")
        return choice is None or as_object(choice).get("type") == "auto"

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        # In a thread, the upstream would keep the hidden rounds.
        return not self.body.get("thread") and super().takes_tools(ours)

    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        body = self._with_history(prompt, follow_ups)
        if tools:
            body["tools"] = [*self.tools, *map(_tool, tools)]
        elif follow_ups:
            body = self._last_round(body, follow_ups)
        if prompt.in_user_message:
            return body | {"messages": with_layers_in_user_message(body["messages"], prompt, "text")}
        # Anthropic knows some clients by their first system blocks, so even the operator's prompt follows them.
        added = [text_block(prompt.system)] if prompt.system else []
        if prompt.memory:
            added.append(text_block(prompt.memory) | layers_mark(body))
        if added:
            body["system"] = [*blocks_of(body.get("system")), *added]
        return body

    def _last_round(self, body: Json, follow_ups: Sequence[Json]) -> Json:
        """It goes without the memory tools, which all thinking so far is bound to."""
        messages = without_thinking(body["messages"])
        if messages != body["messages"]:
            body = without_fixed_budget(body | {"messages": messages})
        return body if self.tools else body | _closed_tools(follow_ups)

    def _with_history(self, prompt: Prompt, follow_ups: Sequence[Json]) -> Json:
        messages = list(self._rest)
        latest = self.latest_user_item()
        if prompt.attachment and latest is not None:
            messages[latest] = with_attachment(messages[latest], prompt.attachment, "text")
        kept = messages[prompt.dropped :]
        if prompt.dropped and kept:
            kept[0] = _without_tool_results(kept[0])
        stale = max(prompt.thinking_from - prompt.dropped, 0)
        if stale < len(kept) and upstream_drops_stale_thinking(self.body):
            stale = 0
        body = self.body | {"messages": [*self._leading, *without_thinking(kept[:stale]), *kept[stale:], *follow_ups]}
        running = self._rest[latest or 0 : prompt.thinking_from]
        return body if without_thinking(running) == running else without_fixed_budget(body)


def reply_format(body: Json) -> Json:
    return as_object(as_object(body.get("output_config")).get("format") or body.get("output_format"))


def _check(body: Json) -> None:
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise Invalid("`messages` must be a list of at least one message.")
    for message in messages:
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise Invalid("Each entry of `messages` must be an object with a `role` and a `content`.")
        if not _is_content(message.get("content")):
            raise Invalid("A message's `content` must be a string or a list of blocks.")
    if not _is_content(body.get("system")):
        raise Invalid("`system` must be a string or a list of text blocks.")


def _is_content(content: object) -> bool:
    if isinstance(content, list):
        return all(isinstance(block, dict) for block in content)
    return isinstance(content, str | None)


def _item(message: Json, markers: Markers) -> Item:
    role = message["role"]
    blocks = blocks_of(message.get("content"))
    text, extra_tokens = measure(blocks)
    if role == "assistant":
        return Item(role, text, markers.assistant_words(reply_text(blocks)) or None, extra_tokens)
    if role != "user":
        return Item(role, text, None, extra_tokens)
    texts = texts_of(blocks)
    if of_type(blocks, "tool_result"):
        # Agents put their own text beside a result, such as the body of a skill.
        words = markers.words_in_blocks(markers.after_interruption(texts))
        return Item("user" if words else "tool", text, words or None, extra_tokens)
    words = markers.words_in_blocks(texts)
    return Item(role, text, text if words == text else words, extra_tokens)


def _implied_mode(body: Json, markers: Markers) -> Mode | None:
    # Roles must alternate, so a client adds its own request to the message that stands last.
    last: Json = next((message for message in reversed(body["messages"]) if message["role"] != "system"), {})
    last_texts = texts_of(blocks_of(last.get("content")))[-1:]
    if last.get("role") == "user" and any(map(markers.opens_housekeeping, last_texts)):
        return "off"
    # A request for no more than one token tests a key or warms the cache.
    return "read" if as_count(body.get("max_tokens")) in (0, 1) else None


def _tool(ours: Json) -> Json:
    function = ours["function"]
    return {"name": function["name"], "description": function["description"], "input_schema": function["parameters"]}


def _closed_tools(follow_ups: Sequence[Json]) -> Json:
    """Earlier tool calls are refused in a request without tools, so the last round names them and forbids their use."""
    names = {call["name"] for call in of_type(flattened(follow_ups), "tool_use")}
    tools = [{"name": name, "input_schema": {"type": "object", "properties": {}}} for name in sorted(names)]
    return {"tools": tools, "tool_choice": {"type": "none"}}


def _without_tool_results(message: Json) -> Json:
    """For the first message after a cut, which took the calls that they answer."""
    blocks = blocks_of(message.get("content"))
    others = [block for block in blocks if block.get("type") != "tool_result"]
    return message if len(others) == len(blocks) else message | {"content": others}
