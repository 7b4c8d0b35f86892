"""A Chat Completions reply as a response. A whole reply goes the way of a stream of one chunk."""

import secrets
from collections.abc import Iterator

from proxy.wire import sse
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, object_in
from proxy.wire.deltas import StreamedCall, StreamedMessage
from proxy.wire.responses.bridge_tools import DeclaredTool, declared_tools
from proxy.wire.sealed import CALL_EXTRAS, THOUGHTS, seal

_ECHOED = ("model", "instructions", "temperature", "top_p", "max_output_tokens", "reasoning", "user")
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}


class Bridge:
    """Clients expect one item after another. So tool calls, whose pieces may interleave, come whole at the end."""

    def __init__(self, request: Json, now: float) -> None:
        self._tools = {tool.chat_name: tool for tool in declared_tools(request)}
        self._output: list[Json] = []
        self.response: Json = {
            "id": _new_id("resp"),
            "object": "response",
            "created_at": int(now),
            "status": "in_progress",
            **{name: request.get(name) for name in _ECHOED},
            **dict.fromkeys(("error", "incomplete_details", "previous_response_id", "usage")),
            "metadata": request.get("metadata") or {},
            "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
            "text": request.get("text") or {"format": {"type": "text"}},
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": request.get("tools") or [],
            "store": False,
            "output": self._output,
        }
        self.reason = ""
        self._deltas = StreamedMessage()
        self._open: Json | None = None
        self._pieces: list[str] = []
        self._usage: Json = {}
        self._sequence = 0

    def begin(self) -> bytes:
        return self._event("created", response=self.response) + self._event("in_progress", response=self.response)

    def take(self, chunk: Json) -> bytes:
        self._usage = as_object(chunk.get("usage")) or self._usage
        choice = next(iter(as_objects(chunk.get("choices"))), {})
        self.reason = as_text(choice.get("finish_reason")) or self.reason
        delta = as_object(choice.get("delta") or choice.get("message"))
        self._deltas.add({name: delta[name] for name in THOUGHTS if name in delta})
        for number, piece in enumerate(as_objects(delta.get("tool_calls"))):
            self._deltas.add_call(piece if "delta" in choice else piece | {"index": number})
        frames: list[bytes] = []
        thought = as_text(delta.get("reasoning_content") or delta.get("reasoning"))
        if thought or (not self._output and any(delta.get(name) for name in THOUGHTS)):
            frames += self._grow("reasoning", thought)
        if text := _text(delta.get("content") or delta.get("refusal")):
            frames += self._grow("message", text)
        return b"".join(frames)

    def end(self) -> bytes:
        frames = list(self._close())
        for streamed in self._deltas.calls:
            frames += self._call(streamed)
        cut = _CUT_SHORT.get(self.reason)
        status = "incomplete" if cut else "completed"
        self.response |= {"status": status, "incomplete_details": cut and {"reason": cut}, "usage": _usage(self._usage)}
        return b"".join(frames) + self._event(status, response=self.response)

    def _grow(self, kind: str, piece: str) -> Iterator[bytes]:
        if not self._open or self._open["type"] != kind:
            yield from self._close()
            if kind == "message":
                self._open = {"type": kind, "id": _new_id("msg"), "role": "assistant", "content": []}
            else:
                self._open = {"type": kind, "id": _new_id("rs"), "summary": []}
            yield self._add(self._open)
            yield self._part_event("added", _part(kind, ""))
        self._pieces.append(piece)
        yield self._text_event("delta", delta=piece)

    def _close(self) -> Iterator[bytes]:
        if not (item := self._open):
            return
        part = _part(item["type"], "".join(self._pieces))
        yield self._text_event("done", text=part["text"])
        yield self._part_event("done", part)
        if item["type"] == "message":
            item["content"] = [part]
        else:
            thoughts = {name: value for name, value in self._deltas.message().items() if name in THOUGHTS}
            item |= {"summary": [part], "encrypted_content": seal(thoughts)}
        yield self._done(item)
        self._open = None
        self._pieces = []

    def _call(self, streamed: StreamedCall) -> Iterator[bytes]:
        value = "".join(streamed.arguments) or "{}"
        kind = "function_call"
        field = "arguments"
        tool = self._tools.get(streamed.name) or DeclaredTool({"name": streamed.name})
        if tool.definition.get("type") == "custom":
            kind = "custom_tool_call"
            field = "input"
            value = as_text(as_object(object_in(value.encode(errors="replace"))).get("input")) or value
        item = {
            "type": kind,
            "id": _new_id("fc"),
            "call_id": streamed.id or _new_id("call"),
            "name": tool.name,
            field: "",
        }
        if tool.namespace:
            item["namespace"] = tool.namespace
        item |= {name: streamed.extras[name] for name in CALL_EXTRAS if name in streamed.extras}
        yield self._add(item)
        item[field] = value
        yield self._event(f"{kind}_{field}.delta", **self._place(), delta=value)
        yield self._event(f"{kind}_{field}.done", **self._place(), name=tool.name, **{field: value})
        yield self._done(item)

    def _add(self, item: Json) -> bytes:
        item["status"] = "in_progress"
        self._output.append(item)
        return self._event("output_item.added", output_index=len(self._output) - 1, item=item)

    def _done(self, item: Json) -> bytes:
        item["status"] = "completed"
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _part_event(self, step: str, part: Json) -> bytes:
        if self._output[-1]["type"] == "message":
            return self._event(f"content_part.{step}", **self._place(), content_index=0, part=part)
        return self._event(f"reasoning_summary_part.{step}", **self._place(), summary_index=0, part=part)

    def _text_event(self, step: str, **fields: object) -> bytes:
        if self._output[-1]["type"] == "message":
            return self._event(f"output_text.{step}", **self._place(), content_index=0, logprobs=[], **fields)
        return self._event(f"reasoning_summary_text.{step}", **self._place(), summary_index=0, **fields)

    def _place(self) -> Json:
        return {"item_id": self._output[-1]["id"], "output_index": len(self._output) - 1}

    def _event(self, kind: str, /, **fields: object) -> bytes:
        self._sequence += 1
        return sse.frame(
            {"type": f"response.{kind}", "sequence_number": self._sequence - 1} | fields, f"response.{kind}"
        )


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def _text(content: object) -> str:
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_objects(content))


def _part(kind: str, text: str) -> Json:
    if kind == "message":
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "summary_text", "text": text}


def _usage(usage: Json) -> Json:
    def count(name: str, within: str | None = None) -> int:
        return as_count((as_object(usage.get(within)) if within else usage).get(name)) or 0

    return {
        "input_tokens": count("prompt_tokens"),
        "input_tokens_details": {
            "cached_tokens": count("cached_tokens", "prompt_tokens_details"),
            "cache_write_tokens": count("cache_write_tokens", "prompt_tokens_details"),
        },
        "output_tokens": count("completion_tokens"),
        "output_tokens_details": {"reasoning_tokens": count("reasoning_tokens", "completion_tokens_details")},
        "total_tokens": count("total_tokens"),
    }
