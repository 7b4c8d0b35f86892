"""Responses on their way to the client, which gets back its own instructions and tools, and one unbroken numbering."""

from collections.abc import Collection, Sequence

from proxy.wire import sse
from proxy.wire.api import Relay, ToolCall, add_usage, tool_name
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.content import paragraphs
from proxy.wire.deltas import arguments_text
from proxy.wire.references import ids_in_output
from proxy.wire.responses.reasoning import Pending, ReasoningGate, without_id

_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_FOR_THE_CLIENT = (
    *("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
    "mcp_approval_request",
)


class ResponsesRelay(Relay):
    def __init__(self, request: Json, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._own = {name: request.get(name) for name in ("instructions", "previous_response_id")}
        self._stored = request.get("store") is not False
        self.client_id = ""
        """A stream's client learns the first round's id, and must see no other."""
        self._earlier_output: list[Json] = []
        self._first_usage: Json | None = None
        self._shown = 0
        self._sequence: int | None = None
        self._streams = False
        self._begin_round()

    def _begin_round(self) -> None:
        self.over = self.complete = False
        self.usage = {}
        self.response: Json = {}
        """This round's response, as the upstream last gave it."""
        self._done: list[Json] = []
        self._text_deltas: list[str] = []
        self._client_indexes: dict[int, int] = {}
        self._gate = ReasoningGate()
        self._our_indexes: set[int | None] = set()
        self._our_ids: list[object] = []
        self._last: Json = {}

    def take_whole(self, reply: Json, raw: bytes) -> None:
        self.response = reply
        self.usage = as_object(reply.get("usage"))
        self.client_id = as_text(reply.get("id"))
        self.over = True
        self.failed = reply.get("status") == "failed" or not isinstance(reply.get("output"), list)
        self.complete = not self.failed
        # A response that runs in the background has not ended either.
        self.calls_client = bool(self.open_calls()) or reply.get("status") in ("queued", "in_progress")

    def take_event(self, event: sse.Event) -> bytes:
        self._streams = True
        if event.data is None:
            return event.raw
        if (data := object_in(event.data)) is None:
            self.over = event.data.startswith(b"[DONE]")
            return b"" if self.over else event.raw
        kind = as_text(data.get("type"))
        if self._sequence is None:
            self._sequence = as_count(data.get("sequence_number")) or 0
        if isinstance(response := data.get("response"), dict):
            self.response = response
            self.client_id = self.client_id or as_text(response.get("id"))
        if kind in _ENDINGS or kind == "error" or (not kind and data.get("error")):
            self._last = data
            self.usage = as_object(self.response.get("usage"))
            self.over = True
            self.complete = kind in _ENDINGS[:2]
            self.failed = not self.complete
            self.calls_client = bool(self.open_calls())
            orphaned = self.hidden_calls() and not self.calls_client
            return self._shown_frames(self._gate.release_orphans() if orphaned else self._gate.release())
        if kind in _OPENINGS:
            return b"" if self.follow_ups else self._frame(data | {"response": self._restored()})

        if kind == "response.output_text.delta":
            self._text_deltas.append(as_text(data.get("delta")))
        elif kind == "response.output_item.done":
            self._done.append(as_object(data.get("item")))
        if self._belongs_to_ours(data):
            return b""
        return self._shown_frames(self._gate.admit(data, event.raw) if self.hidden else [(data, event.raw)])

    def _belongs_to_ours(self, data: Json) -> bool:
        index = as_count(data.get("output_index"))
        item = as_object(data.get("item"))
        if self._is_ours(item):
            self._our_indexes.add(index)
            self._our_ids += [item.get("id"), item.get("call_id")]
            return True
        if index is not None:
            return index in self._our_indexes
        return bool(data.get("item_id")) and data["item_id"] in self._our_ids  # some servers number nothing

    def _shown_frames(self, events: list[Pending]) -> bytes:
        frames = []
        for data, raw in events:
            index = as_count(data.get("output_index"))
            if index is not None and index not in self._client_indexes:
                self._client_indexes[index] = self._shown
                self._shown += 1
            if index is None or self._client_indexes[index] == index:
                frames.append(self._frame(data, raw))
            else:
                frames.append(self._frame(data | {"output_index": self._client_indexes[index]}))
        return b"".join(frames)

    def memory_calls(self) -> list[ToolCall]:
        return [] if self.calls_client or self.response.get("status") == "incomplete" else self.hidden_calls()

    def hidden_calls(self) -> list[ToolCall]:
        return [
            ToolCall(as_text(item.get("call_id")), item["name"], arguments_text(item.get("arguments")))
            for item in self._output()
            if self._is_ours(item)
        ]

    def open_calls(self) -> list[Json]:
        return [item for item in self._output() if item.get("type") in _FOR_THE_CLIENT and not self._is_ours(item)]

    def next_round(self, results: Sequence[str]) -> bytes:
        output = self._output()
        if not self._stored:
            # The upstream cannot look up by id what it did not store.
            output = [item for item in output if item.get("type") != "reasoning" or _is_whole(item)]
            output = [item if item.get("type") == "reasoning" else without_id(item) for item in output]
        self.follow_ups += output
        self.follow_ups += [
            {"type": "function_call_output", "call_id": call.id, "output": result}
            for call, result in zip(self.hidden_calls(), results, strict=True)
        ]
        self._earlier_output = self.visible_output()
        if self._first_usage is None:
            self._first_usage = self.usage
        self.earlier_usage = add_usage(self.earlier_usage, self.usage)
        self._begin_round()
        return b""

    def ending(self) -> bytes:
        if self._streams and "response" not in self._last:
            return self._error_frame(as_object(self._last.get("error")) or self._last, self._last)
        if not self._streams and "output" not in self.response:
            return dumps(self.response)
        response = self._restored() | {"output": self.visible_output()}
        if self.earlier_usage:
            response["usage"] = add_usage(self.earlier_usage, self.usage)
        return self._frame(self._last | {"response": response}) if self._streams else dumps(response)

    def failure(self, error: Json) -> bytes:
        return self._error_frame(error, {})

    def upstream_ids(self) -> set[str]:
        return ids_in_output(self.visible_output())

    def visible_output(self) -> list[Json]:
        """Without our calls and the reasoning that led to them, which the upstream would refuse to take back alone."""
        kept: list[Json] = []
        led_to_ours = False
        for item in reversed(self._output()):
            led_to_ours = self._is_ours(item) or (led_to_ours and item.get("type") == "reasoning")
            if not led_to_ours or (self.calls_client and not self._is_ours(item)):
                kept.append(item)
        return self._earlier_output + kept[::-1]

    def text(self) -> str:
        this_round = _texts(self._output()) if self.complete else ["".join(self._text_deltas)]
        return paragraphs(*_texts(self._earlier_output), *this_round)

    def prompt_tokens(self) -> tuple[int | None, int | None]:
        usage = self._first_usage or self.usage
        cached = as_object(usage.get("input_tokens_details")).get("cached_tokens")
        return as_count(usage.get("input_tokens")), as_count(cached)

    def _output(self) -> list[Json]:
        return as_objects(self.response.get("output")) or self._done

    def _is_ours(self, item: Json) -> bool:
        return is_hidden_call(item, self.hidden)

    def _restored(self) -> Json:
        return restored(self.response, self._own | {"id": self.client_id}, self.hidden)

    def _error_frame(self, error: Json, given: Json) -> bytes:
        # The API's own form is flat, but the SDKs raise only on an `error` field.
        flat = {name: error.get(name) for name in ("code", "message", "param")}
        return self._frame({"type": "error", "sequence_number": 0} | flat | given | {"error": dict(error)})

    def _frame(self, data: Json, raw: bytes | None = None) -> bytes:
        number = self._sequence or 0
        self._sequence = number + 1
        if data.get("sequence_number", number) != number:
            data = data | {"sequence_number": number}
            raw = None
        return raw or sse.frame(data, as_text(data.get("type")))


def is_hidden_call(item: Json, hidden: Collection[str]) -> bool:
    return item.get("type") == "function_call" and as_text(item.get("name")) in hidden and not item.get("namespace")


def restored(response: Json, own: Json, hidden: Collection[str]) -> Json:
    """`own` holds the client's values of fields that the upstream echoes."""
    response = response | {name: value for name, value in own.items() if name in response or value}
    if hidden and isinstance(tools := response.get("tools"), list):
        response["tools"] = [tool for tool in tools if tool_name(as_object(tool)) not in hidden]
    return response


def _texts(output: Sequence[Json]) -> list[str]:
    return [
        "\n".join(part["text"] for part in as_objects(item.get("content")) if isinstance(part.get("text"), str))
        for item in output
        if item.get("type") == "message"
    ]


def _is_whole(reasoning: Json) -> bool:
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))
