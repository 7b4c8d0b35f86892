"""Chat Completions replies on their way to the client. What needs no change passes as the bytes that came."""

from collections.abc import Sequence

from proxy.wire import sse
from proxy.wire.api import Relay, ToolCall, add_usage, tool_name
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.deltas import Draft, Slot, arguments_text


class CompletionsRelay(Relay):
    def __init__(self, hidden: frozenset[str], choices: int = 1) -> None:
        super().__init__(hidden)
        self._choices = choices
        self._said: list[str] = []
        self._head: Json = {}
        """The id and time of the first chunk."""
        self._first_usage: Json | None = None
        self._shown_calls = 0
        self._begin_round()

    def _begin_round(self) -> None:
        self.over = self.complete = False
        self.usage = {}
        self._draft = Draft()
        self._whole: tuple[Json, bytes] | None = None
        self._held: list[tuple[Json, bytes | None]] = []
        """Chunks from the finish on, each with its bytes if it is unchanged."""
        self._has_calls = False
        self._finished = 0
        self._reason: object = None
        self._gap = "\n\n" if self._said and not self._said[-1][-1].isspace() else ""

    def take_whole(self, reply: Json, raw: bytes) -> None:
        self._whole, self.usage = (reply, raw), as_object(reply.get("usage"))
        choice = _first_choice(reply)
        message = as_object(choice.get("message"))
        self.over, self.failed, self.complete = True, not message, bool(message)
        self._reason = choice.get("finish_reason")
        self._hear(message.get("content"))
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
            self.over, self.failed, self.complete = True, True, False
            self._held = [(chunk, event.raw)]
            return b""

        changed = self._mend_envelope(chunk)
        choices = as_objects(chunk.get("choices"))
        for choice in choices:
            if not choice.get("index") and isinstance(delta := choice.get("delta"), dict):
                changed |= self._take_delta(delta)
            if reason := choice.get("finish_reason"):
                self._finished, self._reason = self._finished + 1, reason
                self.complete = self._finished >= self._choices
        if self.complete or (self._draft.slots and not choices and chunk.get("usage")):
            self._held.append((chunk, None if changed else event.raw))
            return b""
        if not changed:
            return event.raw
        return sse.frame(chunk) if _says_something(chunk) else b""

    def memory_calls(self) -> list[ToolCall]:
        if not self._has_calls or not self.hidden or self.calls_client or self._reason == "length" or self._unshown():
            return []
        return [
            ToolCall(as_text(call.get("id")), tool_name(call), arguments_text(call["function"].get("arguments")))
            for call in as_objects(self._message().get("tool_calls"))
            if isinstance(call.get("function"), dict)
        ]

    def next_round(self, results: Sequence[str]) -> bytes:
        calls, message = self.memory_calls(), self._message()
        ids = [call.id or f"call{len(self.follow_ups):02}{number:03}" for number, call in enumerate(calls)]
        sent = [
            call | {"id": id_, "function": {"name": known.name, "arguments": _well_formed(known.arguments)}}
            for call, known, id_ in zip(as_objects(message["tool_calls"]), calls, ids, strict=False)
        ]
        self.follow_ups.append(message | {"tool_calls": sent})
        self.follow_ups += [
            {"role": "tool", "tool_call_id": id_, "content": result} for id_, result in zip(ids, results, strict=True)
        ]
        owed = self._held_text()
        if self._first_usage is None:
            self._first_usage = self.usage
        self.earlier_usage = add_usage(self.earlier_usage, self.usage)
        self._begin_round()
        return owed

    def ending(self) -> bytes:
        if self._whole:
            return self._whole_ending(*self._whole) if self._has_calls or self.follow_ups else self._whole[1]
        frames = []
        if late := [self._show(slot) for slot in self._unshown()]:
            choice = {"index": 0, "delta": {"tool_calls": late}, "finish_reason": None}
            frames.append(sse.frame(self._head | {"choices": [choice]}))
        for chunk, raw in self._held:
            mended = bool(self._draft.slots) and self._mend_reason(_first_choice(chunk))
            frames.append(sse.frame(chunk) if mended or raw is None else raw)
        return b"".join(frames) + (b"" if self.failed else sse.DONE)

    def failure(self, error: Json) -> bytes:
        return self._held_text() + sse.frame({"error": error})

    def text(self) -> str:
        return "".join(self._said)

    def prompt_tokens(self) -> tuple[int | None, int | None]:
        usage = self._first_usage or self.usage
        cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
        return as_count(usage.get("prompt_tokens")), as_count(cached)

    def _message(self) -> Json:
        return as_object(_first_choice(self._whole[0]).get("message")) if self._whole else self._draft.message()

    def _hear(self, content: object) -> str:
        """The text as the client gets it: a later round's begins a new paragraph."""
        if isinstance(content, list):
            content = "".join(as_text(part.get("text")) for part in as_objects(content))
        if not content or not isinstance(content, str):
            return ""
        self._said.append(self._gap + content)
        self._gap = ""
        return self._said[-1]

    def _mend_envelope(self, chunk: Json) -> bool:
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
            self._draft.add(delta)
        if (text := self._hear(delta.get("content"))) and self.follow_ups:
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
        slot = self._draft.add_call(piece)
        if slot.position is not None:
            return piece | {"index": slot.position}
        # A name may come in pieces too, so one that could still become ours waits for its arguments.
        undecided = not slot.arguments and any(name.startswith(slot.name) for name in self.hidden)
        return None if undecided or slot.name in self.hidden else self._show(slot)

    def _show(self, slot: Slot) -> Json:
        slot.position, self.calls_client = self._shown_calls, True
        self._shown_calls += 1
        call = slot.whole() | {"index": slot.position}
        if call["type"] != "function":
            del call["function"]
        return call

    def _unshown(self) -> list[Slot]:
        return [slot for slot in self._draft.slots if slot.position is None and slot.name not in self.hidden]

    def _held_text(self) -> bytes:
        """What the held chunks say, without their claim that the reply has ended."""
        for chunk, _ in self._held:
            chunk.pop("usage", None)
            _first_choice(chunk)["finish_reason"] = None
        return b"".join(sse.frame(chunk) for chunk, _ in self._held if _says_something(chunk))

    def _mend_reason(self, choice: Json) -> bool:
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
        self._mend_reason(choice)
        if self.earlier_usage:
            reply["usage"] = add_usage(self.earlier_usage, self.usage)
        return dumps(reply)


def _first_choice(reply: Json) -> Json:
    choices = reply.get("choices")
    for choice in choices if isinstance(choices, list) else ():
        if isinstance(choice, dict):
            return choice
    return {}


def _says_something(chunk: Json) -> bool:
    return any(as_object(_first_choice(chunk).get("delta")).values())


def _well_formed(arguments: str) -> str:
    """Chat templates parse the arguments of earlier calls, and fail the request on broken ones."""
    return arguments if object_in(arguments.encode(errors="replace")) is not None else "{}"
