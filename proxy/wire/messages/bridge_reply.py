"""A Chat Completions reply as a message. A whole reply goes the way of a stream of one chunk."""

import secrets
from collections.abc import Iterator

from proxy.wire import sse
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.deltas import StreamedCall, StreamedMessage
from proxy.wire.messages.blocks import blocks_of, texts_of
from proxy.wire.sealed import CALL_EXTRAS, THOUGHTS, seal

_CUT_SHORT = {"length": "max_tokens", "content_filter": "refusal"}


class MessagesBridge:
    """Blocks come one after another. So tool calls, whose pieces may interleave, come whole at the end."""

    def __init__(self, request: Json, now: float) -> None:
        self._shows_thinking = as_object(request.get("thinking")).get("type") not in (None, "disabled")
        self._content: list[Json] = []
        self.response: Json = {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.get("model"),
            "content": self._content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _usage({}),
        }
        self.reason = ""
        self._deltas = StreamedMessage()
        self._open_kind = ""
        self._pieces: list[str] = []
        self._sealed_thoughts: Json = {}
        self._usage: Json = {}

    def begin(self) -> bytes:
        return _event("message_start", message=self.response)

    def take(self, chunk: Json) -> bytes:
        self._usage = as_object(chunk.get("usage")) or self._usage
        choice = next(iter(as_objects(chunk.get("choices"))), {})
        self.reason = as_text(choice.get("finish_reason")) or self.reason
        delta = as_object(choice.get("delta") or choice.get("message"))
        self._deltas.add({name: delta[name] for name in THOUGHTS if name in delta})
        calls = as_objects(delta.get("tool_calls"))
        for number, piece in enumerate(calls):
            self._deltas.add_call(piece if "delta" in choice else piece | {"index": number})
        frames: list[bytes] = []
        thought = as_text(delta.get("reasoning_content") or delta.get("reasoning"))
        if thought and self._shows_thinking:
            frames += self._grow("thinking", thought)
        if text := "".join(texts_of(blocks_of(delta.get("content") or delta.get("refusal")))):
            frames += self._grow("text", text)
        if not frames and (thought or calls):
            return _event("ping")  # or the client takes a long call for a stalled stream
        return b"".join(frames)

    def end(self) -> bytes:
        frames = list(self._close())
        calls = self._deltas.calls
        for call in calls:
            call.id = call.id or _new_id("toolu")
        if calls and (unsent := self._unsent_signatures()):
            frames.append(self._start({"type": "redacted_thinking", "data": seal(unsent)}))
            frames.append(self._block_event("stop"))
        for call in calls:
            frames += self._tool_use(call)
        stop = {"stop_reason": _CUT_SHORT.get(self.reason, "tool_use" if calls else "end_turn"), "stop_sequence": None}
        usage = _usage(self._usage)
        self.response |= stop | {"usage": usage}
        return b"".join(frames) + _event("message_delta", delta=stop, usage=usage) + _event("message_stop")

    def _grow(self, kind: str, piece: str) -> Iterator[bytes]:
        if kind != self._open_kind:
            yield from self._close()
            self._open_kind = kind
            yield self._start({"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {}))
        self._pieces.append(piece)
        yield self._block_event("delta", delta={"type": f"{kind}_delta", kind: piece})

    def _close(self) -> Iterator[bytes]:
        if not self._open_kind:
            return
        block = self._content[-1]
        block[self._open_kind] = "".join(self._pieces)
        if self._open_kind == "thinking":
            self._sealed_thoughts = self._thoughts()
            block["signature"] = seal(self._sealed_thoughts)
            yield self._block_event("delta", delta={"type": "signature_delta", "signature": block["signature"]})
        yield self._block_event("stop")
        self._open_kind = ""
        self._pieces = []

    def _thoughts(self) -> Json:
        return {name: value for name, value in self._deltas.message().items() if name in THOUGHTS}

    def _unsent_signatures(self) -> Json:
        """What the provider wants back with its tool calls, and no thinking block has carried."""
        thoughts = self._thoughts()
        unsent = {} if thoughts == self._sealed_thoughts else thoughts
        for call in self._deltas.calls:
            if extras := {name: call.extras[name] for name in CALL_EXTRAS if name in call.extras}:
                unsent.setdefault("calls", {})[call.id] = extras
        return unsent

    def _tool_use(self, call: StreamedCall) -> Iterator[bytes]:
        arguments = object_in("".join(call.arguments).encode(errors="replace")) or {}
        block: Json = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        yield self._start(block)
        block["input"] = arguments
        yield self._block_event("delta", delta={"type": "input_json_delta", "partial_json": dumps(arguments).decode()})
        yield self._block_event("stop")

    def _start(self, block: Json) -> bytes:
        self._content.append(block)
        return self._block_event("start", content_block=block)

    def _block_event(self, step: str, **fields: object) -> bytes:
        return _event(f"content_block_{step}", index=len(self._content) - 1, **fields)


def _event(kind: str, **fields: object) -> bytes:
    return sse.frame({"type": kind} | fields, kind)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _usage(usage: Json) -> Json:
    """`prompt_tokens` includes the cached ones, and `input_tokens` does not."""
    read = as_count(as_object(usage.get("prompt_tokens_details")).get("cached_tokens")) or 0
    written = as_count(usage.get("cache_creation_input_tokens")) or 0
    return {
        "input_tokens": max((as_count(usage.get("prompt_tokens")) or 0) - read - written, 0),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": as_count(usage.get("completion_tokens")) or 0,
    }
