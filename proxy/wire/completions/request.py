"""A Chat Completions request: to the inner form, and back with a prompt applied."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from prompt_layers.chat import Item, Prompt
from prompt_layers.skimmed import Skimmed
from proxy.wire import api, skim
from proxy.wire.codec import Json, as_count, as_object
from proxy.wire.completions.relay import CompletionsRelay
from proxy.wire.markers import Markers


class Completions(api.Call):
    path = api.CHAT

    def __init__(self, body: Json, markers: Markers) -> None:
        super().__init__(body)
        messages: Any = body.get("messages")
        self._unread: skim.Unread | None = None
        if isinstance(messages, list) and len(messages) > skim.FIRST and type(messages[skim.FIRST]) is skim.Unread:
            self._unread = messages[skim.FIRST]
            if messages[skim.FIRST - 1].get("role") in api.INSTRUCTION_ROLES:
                messages, self._unread = skim.unskimmed(body)["messages"], None
        else:
            skim.checked(messages)
        leading = 0
        while leading < len(messages) and messages[leading].get("role") in api.INSTRUCTION_ROLES:
            leading += 1
        self._leading: list[Json] = messages[:leading]
        self._rest: list[Json] = messages[leading:]
        instructions = [api.read_content(each.get("content"))[0] for each in self._leading]
        self.instructions = api.paragraphs(*instructions)
        self.items = _skimmed(self._rest, self._unread, markers) if self._unread else _items(self._rest, markers)
        self.reply_tokens = api.first_count(body, "max_completion_tokens", "max_tokens")
        self.reply_format = as_object(body.get("response_format"))
        self._choices = as_count(body.get("n")) or 1

    def takes_tools(self, ours: Sequence[Json]) -> bool:
        # A spoken reply cannot be joined from several rounds.
        plain = self._choices == 1 and not self.body.get("functions") and not self.body.get("audio")
        return plain and super().takes_tools(ours)

    def outgoing(self, prompt: Prompt, tools: Sequence[Json], follow_ups: Sequence[Json] = ()) -> Json:
        at = self.latest_user_item() if prompt.attachment else None
        kept = self._rest
        if self._unread and (prompt.dropped or self._unread.messages):
            kept = [*kept[: -skim.LAST - 1], *self._unread.read(), *kept[-skim.LAST :]]
        kept = kept[prompt.dropped :]
        if at is not None:
            at -= len(self.items)
            kept[at] = api.attached(kept[at], prompt.attachment, "text")
        body = self.body | {"messages": [*self._head(prompt), *kept, *follow_ups]}
        if tools:
            body["tools"] = [*self.tools, *tools]
        return body

    def relay(self, hidden: frozenset[str]) -> CompletionsRelay:
        return CompletionsRelay(hidden, self._choices)

    def _items_that_may_hold(self, phrases: Sequence[str]) -> Sequence[Item]:
        if isinstance(self.items, Skimmed) and self._unread and not any(map(self._unread.may_hold, phrases)):
            return self.items.known
        return self.items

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


def _items(messages: list[Json], markers: Markers) -> list[Item]:
    return list(map(api.message_item, messages, repeat(markers)))


def _skimmed(messages: list[Json], unread: skim.Unread, markers: Markers) -> Skimmed:
    first, last = _items(messages[: -skim.LAST - 1], markers), _items(messages[-skim.LAST :], markers)
    return Skimmed(first, last, unread.count, len(unread.data), unread.chars, lambda: _items(unread.read(), markers))
