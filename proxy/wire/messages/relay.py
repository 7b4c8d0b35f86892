"""Messages replies on their way to the client. What needs no change passes as the bytes that came."""

from collections.abc import Sequence

from proxy.wire import sse
from proxy.wire.api import Relay, ToolCall, add_usage
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.messages.blocks import of_type, reply_text
from proxy.wire.messages.errors import error_body
from proxy.wire.messages.streamed_block import StreamedBlock
from proxy.wire.references import ids_within

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STOP = sse.frame({"type": "message_stop"}, "message_stop")


class MessagesRelay(Relay):
    def __init__(self, request: Json, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._earlier_blocks: list[Json] = []
        """What the client gets of the finished rounds."""
        self._round_usages: list[Json] = []
        self._next_index = 0
        self._in_thread = bool(request.get("thread"))
        self._kept_ids: set[str] = set()
        self._begin_round()

    def _begin_round(self) -> None:
        self.over = self.complete = False
        self.usage = {}
        self._streamed: dict[int | None, StreamedBlock] = {}
        self._whole: tuple[Json, bytes] | None = None
        self._last_event: tuple[Json, bytes] | None = None
        """The `message_delta` or `error` that waits for `ending`."""
        self._reason: object = None
        said = reply_text(self._earlier_blocks)
        self._gap = "\n\n" if said and not said[-1].isspace() else ""

    def take_whole(self, reply: Json, raw: bytes) -> None:
        self._whole = (reply, raw)
        self._note_ids(reply)
        self.usage = as_object(reply.get("usage"))
        self.over = True
        self.failed = not isinstance(reply.get("content"), list)
        for block in of_type(self._blocks(), "text"):
            block["text"] = self._after_gap(as_text(block.get("text")))
        if not self.failed:
            self._finish(reply.get("stop_reason"))

    def take_event(self, event: sse.Event) -> bytes:
        data = object_in(event.data or b"") or {}
        match data.get("type"):
            case "message_start":
                self._note_ids(as_object(data.get("message")))
                self.usage = as_object(as_object(data.get("message")).get("usage"))
                return b"" if self.follow_ups else event.raw
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                return self._take_block_event(data, event.raw)
            case "message_delta":
                self._note_ids(as_object(data.get("delta")))
                usage = as_object(data.get("usage"))
                self.usage = self.usage | {name: value for name, value in usage.items() if value is not None}
                self._last_event = (data, event.raw)
                self._finish(as_object(data.get("delta")).get("stop_reason"))
            case "message_stop":
                self.over = True
            case "error":
                self._last_event = (data, event.raw)
                self.over = self.failed = True
                self.complete = False
            case _:
                return event.raw
        return b""

    def memory_calls(self) -> list[ToolCall]:
        if self._reason != "tool_use" or self.calls_client:
            return []
        return [
            ToolCall(as_text(block.get("id")), block["name"], dumps(block.get("input") or {}).decode())
            for block in self._blocks()
            if self._is_hidden(block)
        ]

    def next_round(self, results: Sequence[str]) -> bytes:
        answers = [
            {"type": "tool_result", "tool_use_id": call.id, "content": result}
            for call, result in zip(self.memory_calls(), results, strict=True)
        ]
        # Anthropic may write a blank text block, but takes none.
        blocks = [each for each in self._blocks() if each.get("type") != "text" or as_text(each.get("text")).strip()]
        self.follow_ups.append({"role": "assistant", "content": blocks})
        self.follow_ups.append({"role": "user", "content": answers})
        self._earlier_blocks = self._shown_blocks()
        self._round_usages.append(self.usage)
        self.earlier_usage = add_usage(self.earlier_usage, self.usage)
        self._begin_round()
        return b""

    def ending(self) -> bytes:
        unchanged = self.failed or not (self.follow_ups or any(map(self._is_hidden, self._blocks())))
        reason = "end_turn" if self._reason == "tool_use" and not self.calls_client else self._reason
        if self._whole:
            reply, raw = self._whole
            if unchanged:
                return raw
            return dumps(reply | {"content": self._shown_blocks(), "stop_reason": reason, "usage": self._total_usage()})
        data, raw = self._last_event or ({}, b"")
        if not unchanged:
            delta = as_object(data.get("delta")) | {"stop_reason": reason}
            raw = sse.frame(data | {"delta": delta, "usage": self._total_usage()}, "message_delta")
        return raw if self.failed else raw + _STOP

    def failure(self, error: Json) -> bytes:
        return sse.frame(error_body(502, error), "error")

    def text(self) -> str:
        return reply_text(self._shown_blocks())

    def prompt_tokens(self) -> tuple[int | None, int | None]:
        usage = self._round_usages[0] if self._round_usages else self.usage
        total = sum(as_count(usage.get(name)) or 0 for name in _INPUT_COUNTS)
        return total or None, as_count(usage.get("cache_read_input_tokens"))

    def upstream_ids(self) -> set[str]:
        return (self._kept_ids | ids_within([*self._earlier_blocks, *self._blocks()])) - {""}

    def _note_ids(self, message: Json) -> None:
        self._kept_ids.add(as_text(as_object(message.get("container")).get("id")))
        if self._in_thread:
            self._kept_ids.add(as_text(message.get("id")))

    def _take_block_event(self, data: Json, raw: bytes) -> bytes:
        index = as_count(data.get("index"))
        if data["type"] == "content_block_start":
            self._start_block(index, as_object(data.get("content_block")))
        if (block := self._streamed.get(index)) is None:
            return raw
        delta = as_object(data.get("delta"))
        changed = block.position != index
        if self._gap and (text := as_text(delta.get("text"))):
            delta["text"] = self._after_gap(text)
            changed = True
        block.add(delta)
        if block.position is None:
            return b""
        return sse.frame(data | {"index": block.position}, data["type"]) if changed else raw

    def _start_block(self, index: int | None, start: Json) -> None:
        if self._is_hidden(start):
            self._streamed[index] = StreamedBlock(start, None)
        else:
            self._streamed[index] = StreamedBlock(start, self._next_index)
            self._next_index += 1

    def _after_gap(self, text: str) -> str:
        """The text of a later round begins a new paragraph."""
        if text:
            text = self._gap + text
            self._gap = ""
        return text

    def _finish(self, reason: object) -> None:
        self.complete = True
        self._reason = reason
        has_their_call = any(not self._is_hidden(call) for call in of_type(self._blocks(), "tool_use"))
        # After a pause of the upstream's own tools, the client sends the reply back to have it continued.
        self.calls_client = has_their_call or reason == "pause_turn"

    def _blocks(self) -> list[Json]:
        """This round's."""
        if self._whole:
            return as_objects(self._whole[0].get("content"))
        return [block.whole() for block in self._streamed.values()]

    def _shown_blocks(self) -> list[Json]:
        return self._earlier_blocks + [block for block in self._blocks() if not self._is_hidden(block)]

    def _is_hidden(self, block: Json) -> bool:
        return block.get("type") == "tool_use" and as_text(block.get("name")) in self.hidden

    def _total_usage(self) -> Json:
        """With each round's own counts, from which agents tell how full the window is."""
        if not self.follow_ups:
            return self.usage
        iterations = []
        for usage in (*self._round_usages, self.usage):
            counts = {name: as_count(usage.get(name)) or 0 for name in (*_INPUT_COUNTS, "output_tokens")}
            iterations += as_objects(usage.get("iterations")) or [{"type": "message"} | counts]
        return add_usage(self.earlier_usage, self.usage) | {"iterations": iterations}
