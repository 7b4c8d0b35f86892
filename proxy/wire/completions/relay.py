"""Chat Completions replies on their way to the client. What needs no change passes as the bytes that came."""

import secrets
from collections.abc import Sequence

from proxy.wire import sse
from proxy.wire.api import Relay, ToolCall, add_usage, tool_name
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.deltas import StreamedCall, StreamedMessage, arguments_text

_CALL_ID_CHARS = 9
"""The only length that Mistral takes."""
# Servers add fields to a reply that they refuse in a request, such as Groq's `channel`.
_REPLAYED = (
    *("role", "content", "reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"),
    *("extra_content", "provider_specific_fields"),
)


class CompletionsRelay(Relay):
    def __init__(self, request: Json, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._choices = as_count(request.get("n")) or 1
        self._texts: list[str] = []
        self._head: Json = {}
        """The id and time of the first chunk."""
        self._first_usage: Json | None = None
        self._shown_calls = 0
        self._begin_round()

    def _begin_round(self) -> None:
        self.over = self.complete = False
        self.usage = {}
        self._deltas = StreamedMessage()
        self._whole: tuple[Json, bytes] | None = None
        self._held: list[tuple[Json, bytes | None]] = []
        """Chunks from the finish on, each with its bytes if it is unchanged."""
        self._has_calls = False
        self._finished = 0
        self._reason: object = None
        self._gap = "\n\n" if self._texts and not self._texts[-1][-1].isspace() else ""

    def take_whole(self, reply: Json, raw: bytes) -> None:
        self._whole = (reply, raw)
        self.usage = as_object(reply.get("usage"))
        choice = _first_choice(reply)
        message = as_object(choice.get("message"))
        self.over = True
        self.complete = bool(message)
        self.failed = not message
        self._reason = choice.get("finish_reason")
        self._add_text(message.get("content"))
        calls = message.get("tool_calls")
        self._has_calls = bool(calls)
        theirs = calls and [call for call in as_objects(calls) if tool_name(call) not in self.hidden]
        self.calls_client = bool(theirs or message.get("function_call"))

    def take_event(self, event: sse.Event) -> bytes:
        if event.data is None:
            return event.raw
        if event.data.startswith(b"[DONE]"):
            self.over = self.complete = True
            return b""
        if (chunk := object_in(event.data)) is None:
            return event.raw
        if chunk.get("error"):
            self.over = self.failed = True
            self.complete = False
            self._held = [(chunk, event.raw)]
            return b""

        changed = self._rewrite_envelope(chunk)
        choices = as_objects(chunk.get("choices"))
        for choice in choices:
            if not choice.get("index") and isinstance(delta := choice.get("delta"), dict):
                changed |= self._take_delta(delta)
            if reason := choice.get("finish_reason"):
                self._finished += 1
                self._reason = reason
                self.complete = self._finished >= self._choices
        if self.complete or (self._deltas.calls and not choices and chunk.get("usage")):
            self._held.append((chunk, None if changed else event.raw))
            return b""
        if not changed:
            return event.raw
        return sse.frame(chunk) if _has_delta(chunk) else b""

    def memory_calls(self) -> list[ToolCall]:
        if not self._has_calls or not self.hidden or self.calls_client or self._reason == "length" or self._unshown():
            return []
        return [
            ToolCall(as_text(call.get("id")), tool_name(call), arguments_text(call["function"].get("arguments")))
            for call in as_objects(self._message().get("tool_calls"))
            if isinstance(call.get("function"), dict)
        ]

    def next_round(self, results: Sequence[str]) -> bytes:
        calls = self.memory_calls()
        message = self._message()
        ids = [call.id or f"call{len(self.follow_ups):02}{number:03}" for number, call in enumerate(calls)]
        sent = [
            call | {"id": id_, "function": {"name": known.name, "arguments": _well_formed(known.arguments)}}
            for call, known, id_ in zip(as_objects(message["tool_calls"]), calls, ids, strict=False)
        ]
        replayed = {name: value for name, value in message.items() if name in _REPLAYED}
        self.follow_ups.append(replayed | {"tool_calls": sent})
        self.follow_ups += [
            {"role": "tool", "tool_call_id": id_, "content": result} for id_, result in zip(ids, results, strict=True)
        ]
        unsent = self._held_text()
        if self._first_usage is None:
            self._first_usage = self.usage
        self.earlier_usage = add_usage(self.earlier_usage, self.usage)
        self._begin_round()
        return unsent

    def ending(self) -> bytes:
        if self._whole:
            return self._whole_ending(*self._whole) if self._has_calls or self.follow_ups else self._whole[1]
        frames = []
        if late := [self._show(streamed) for streamed in self._unshown()]:
            choice = {"index": 0, "delta": {"tool_calls": late}, "finish_reason": None}
            frames.append(sse.frame(self._head | {"choices": [choice]}))
        for chunk, raw in self._held:
            corrected = bool(self._deltas.calls) and self._correct_reason(_first_choice(chunk))
            frames.append(sse.frame(chunk) if corrected or raw is None else raw)
        return b"".join(frames) + (b"" if self.failed else sse.DONE)

    def failure(self, error: Json) -> bytes:
        return self._held_text() + sse.frame({"error": error})

    def text(self) -> str:
        return "".join(self._texts)

    def prompt_tokens(self) -> tuple[int | None, int | None]:
        usage = self._first_usage or self.usage
        cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
        return as_count(usage.get("prompt_tokens")), as_count(cached)

    def _message(self) -> Json:
        return as_object(_first_choice(self._whole[0]).get("message")) if self._whole else self._deltas.message()

    def _add_text(self, content: object) -> str:
        """Returns the text as the client gets it: that of a later round begins a new paragraph."""
        if isinstance(content, list):
            content = "".join(as_text(part.get("text")) for part in as_objects(content))
        if not content or not isinstance(content, str):
            return ""
        self._texts.append(self._gap + content)
        self._gap = ""
        return self._texts[-1]

    def _rewrite_envelope(self, chunk: Json) -> bool:
        if not self._head.get("id"):
            self._head = {name: chunk[name] for name in ("id", "object", "created", "model") if name in chunk}
        if isinstance(usage := chunk.get("usage"), dict):
            self.usage = usage
            if self.earlier_usage:
                chunk["usage"] = add_usage(self.earlier_usage, usage)
        if self.follow_ups:
            chunk.update(self._head)
        return bool(self.follow_ups)

    def _take_delta(self, delta: Json) -> bool:
        """True if its tool calls were changed. In a later round, every chunk counts as changed anyway."""
        if self.hidden:
            self._deltas.add(delta)
        if (text := self._add_text(delta.get("content"))) and self.follow_ups:
            delta["content"] = text
        if self.follow_ups:
            delta.pop("role", None)
        pieces = delta.get("tool_calls")
        if not self.hidden or not pieces:
            self.calls_client |= bool(pieces or delta.get("function_call"))
            return False
        self._has_calls = True
        shown = [each for piece in as_objects(pieces) if (each := self._for_client(piece))]
        if shown:
            delta["tool_calls"] = shown
        else:
            del delta["tool_calls"]
        return bool(shown != pieces)

    def _for_client(self, piece: Json) -> Json | None:
        streamed = self._deltas.add_call(piece)
        if streamed.position is not None:
            return piece | {"index": streamed.position}
        # A name may come in pieces too, so one that could still become ours waits for its arguments.
        undecided = not streamed.arguments and any(name.startswith(streamed.name) for name in self.hidden)
        return None if undecided or streamed.name in self.hidden else self._show(streamed)

    def _show(self, streamed: StreamedCall) -> Json:
        streamed.position = self._shown_calls
        self.calls_client = True
        self._shown_calls += 1
        streamed.id = streamed.id or secrets.token_hex(5)[:_CALL_ID_CHARS]
        call = streamed.whole() | {"index": streamed.position}
        if call["type"] != "function":
            del call["function"]
        return call

    def _unshown(self) -> list[StreamedCall]:
        return [
            streamed
            for streamed in self._deltas.calls
            if streamed.position is None and streamed.name not in self.hidden
        ]

    def _held_text(self) -> bytes:
        """The frames of the held chunks, without their usage and finish reason."""
        for chunk, _ in self._held:
            chunk.pop("usage", None)
            _first_choice(chunk)["finish_reason"] = None
        return b"".join(sse.frame(chunk) for chunk, _ in self._held if _has_delta(chunk))

    def _correct_reason(self, choice: Json) -> bool:
        if choice.get("finish_reason") != "tool_calls" or self.calls_client:
            return False
        choice["finish_reason"] = "stop"
        return True

    def _whole_ending(self, reply: Json, raw: bytes) -> bytes:
        choice = _first_choice(reply)
        message = as_object(choice.get("message"))
        calls = as_objects(message.get("tool_calls"))
        theirs = [call for call in calls if tool_name(call) not in self.hidden]
        if self.failed or (not self.follow_ups and len(theirs) == len(calls)):
            return raw
        message.pop("tool_calls", None)
        if theirs:
            message["tool_calls"] = [
                call | {"index": number} if "index" in call else call for number, call in enumerate(theirs)
            ]
        if not isinstance(message.get("content"), list):
            message["content"] = self.text() or (None if theirs else "")
        self._correct_reason(choice)
        if self.earlier_usage:
            reply["usage"] = add_usage(self.earlier_usage, self.usage)
        return dumps(reply)


def _first_choice(reply: Json) -> Json:
    choices = as_objects(reply.get("choices"))
    return choices[0] if choices else {}


def _has_delta(chunk: Json) -> bool:
    return any(as_object(_first_choice(chunk).get("delta")).values())


def _well_formed(arguments: str) -> str:
    """Chat templates parse the arguments of earlier calls, and fail the request on broken ones."""
    return arguments if object_in(arguments.encode(errors="replace")) is not None else "{}"
