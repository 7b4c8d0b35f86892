"""A scripted reply in the form of each API: a dictionary for a whole reply, frames for a stream."""

import json
import secrets
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

PROMPT_TOKENS, REPLY_TOKENS = 11, 7


@dataclass
class Say:
    """What the model answers, or with `status`, the error's message."""

    text: str | None = "Noted."
    calls: Sequence[tuple[str, dict | str]] = ()
    """Tools to call: name and arguments."""
    reasoning: str | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    """The whole body, in place of a well-formed one."""
    delay: float = 0
    """Seconds before the status line."""
    pause: float = 0
    """Seconds between frames."""
    piece: int = 5
    """Characters a frame."""
    break_after: int | None = None
    stall_after: int | None = None
    """Frames, after which the connection drops or falls silent."""

    def pieces(self, text: str | None) -> Iterator[str]:
        return (text[at : at + self.piece] for at in range(0, len(text or ""), self.piece))

    def named_calls(self) -> list[tuple[str, str, str]]:
        """Id, name and arguments."""
        return [
            (new_id("call_"), name, given if isinstance(given, str) else json.dumps(given))
            for name, given in self.calls
        ]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(8)


def frame(data: dict, name: str | None = None) -> bytes:
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")


def chat_completion(body: dict, say: Say) -> dict | Iterator[bytes]:
    head = {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": body.get("model"),
    }
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": REPLY_TOKENS}
    usage |= {"total_tokens": PROMPT_TOKENS + REPLY_TOKENS, "prompt_tokens_details": {"cached_tokens": 3}}
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id_, name, arguments in say.named_calls()
    ]
    finish = "tool_calls" if calls else "stop"
    if not body.get("stream"):
        message = {"role": "assistant", "content": say.text}
        message |= {
            name: value for name, value in (("tool_calls", calls), ("reasoning_content", say.reasoning)) if value
        }
        return head | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}

    def deltas() -> Iterator[dict]:
        yield {"role": "assistant", "content": ""}
        yield from ({"reasoning_content": piece} for piece in say.pieces(say.reasoning))
        yield from ({"content": piece} for piece in say.pieces(say.text))
        for index, call in enumerate(calls):
            yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            for piece in say.pieces(call["function"]["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def frames() -> Iterator[bytes]:
        chunk = head | {"object": "chat.completion.chunk"}
        for delta in deltas():
            yield frame(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        yield frame(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        if (body.get("stream_options") or {}).get("include_usage"):
            yield frame(chunk | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"

    return frames()


def response(body: dict, say: Say) -> dict | Iterator[bytes]:
    output: list[dict] = []
    if say.reasoning:
        output.append({"type": "reasoning", "id": new_id("rs_"), "summary": [], "encrypted_content": say.reasoning})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": content})
    for id_, name, arguments in say.named_calls():
        output.append(
            {"type": "function_call", "id": new_id("fc_"), "call_id": id_, "name": name, "arguments": arguments}
        )
    whole = {"id": new_id("resp_"), "object": "response", "created_at": 1_700_000_000, "status": "completed"}
    whole |= {name: body.get(name) for name in ("model", "instructions", "previous_response_id")}
    whole |= {"tools": body.get("tools", []), "tool_choice": "auto", "parallel_tool_calls": True}
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": REPLY_TOKENS, "total_tokens": PROMPT_TOKENS + REPLY_TOKENS}
    usage |= {"input_tokens_details": {"cached_tokens": 3}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole |= {"output": [item | {"status": "completed"} for item in output], "usage": usage}
    if not body.get("stream"):
        return whole

    def events() -> Iterator[tuple[str, dict]]:
        begun = whole | {"status": "in_progress", "output": [], "usage": None}
        yield "created", {"response": begun}
        yield "in_progress", {"response": begun}
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            empty = {name: type(item[name])() for name in ("content", "arguments") if name in item}
            yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
            if item["type"] == "message":
                place |= {"content_index": 0}
                yield "content_part.added", place | {"part": item["content"][0] | {"text": ""}}
                for piece in say.pieces(say.text):
                    yield "output_text.delta", place | {"delta": piece, "logprobs": []}
                yield "output_text.done", place | {"text": say.text, "logprobs": []}
                yield "content_part.done", place | {"part": item["content"][0]}
            elif item["type"] == "function_call":
                for piece in say.pieces(item["arguments"]):
                    yield "function_call_arguments.delta", place | {"delta": piece}
                yield "function_call_arguments.done", place | {"arguments": item["arguments"], "name": item["name"]}
            yield "output_item.done", {"output_index": index, "item": item}
        yield "completed", {"response": whole}

    return (
        frame({"type": f"response.{kind}", "sequence_number": number} | fields, f"response.{kind}")
        for number, (kind, fields) in enumerate(events())
    )


def anthropic_message(body: dict, say: Say) -> dict | Iterator[bytes]:
    blocks = [{"type": "thinking", "thinking": say.reasoning, "signature": "signed"}] if say.reasoning else []
    blocks += [{"type": "text", "text": say.text}] if say.text else []
    for id_, name, arguments in say.named_calls():
        blocks.append({"type": "tool_use", "id": id_, "name": name, "input": json.loads(arguments)})
    whole = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": body["model"], "content": blocks}
    whole |= {"stop_reason": "tool_use" if say.calls else "end_turn"}
    whole |= {"usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": REPLY_TOKENS}}
    if not body.get("stream"):
        return whole

    def events() -> Iterator[tuple[str, dict]]:
        yield "message_start", {"message": whole | {"content": [], "stop_reason": None}}
        for index, block in enumerate(blocks):
            empty = {name: type(block[name])() for name in ("text", "thinking", "signature", "input") if name in block}
            yield "content_block_start", {"index": index, "content_block": block | empty}
            if (kind := block["type"]) == "tool_use":
                deltas = [
                    {"type": "input_json_delta", "partial_json": each}
                    for each in say.pieces(json.dumps(block["input"]))
                ]
            else:
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in say.pieces(block[kind])]
                deltas += [{"type": "signature_delta", "signature": "signed"}] if kind == "thinking" else []
            yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
            yield "content_block_stop", {"index": index}
        yield (
            "message_delta",
            {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": REPLY_TOKENS}},
        )
        yield "message_stop", {}

    return (frame({"type": kind} | fields, kind) for kind, fields in events())


def gemini_content(body: dict, say: Say) -> dict:
    parts = [{"text": say.text}] if say.text else []
    parts += [
        {"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2lnbmVk"} for name, given in say.calls
    ]
    usage = {"promptTokenCount": PROMPT_TOKENS, "candidatesTokenCount": REPLY_TOKENS}
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": PROMPT_TOKENS + REPLY_TOKENS},
    }


def bedrock_converse(body: dict, say: Say) -> dict:
    content = [{"text": say.text}] if say.text else []
    content += [{"toolUse": {"toolUseId": new_id("t"), "name": name, "input": given}} for name, given in say.calls]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if say.calls else "end_turn",
        "usage": {
            "inputTokens": PROMPT_TOKENS,
            "outputTokens": REPLY_TOKENS,
            "totalTokens": PROMPT_TOKENS + REPLY_TOKENS,
        },
    }


def bedrock_stream(body: dict, say: Say) -> Iterator[bytes]:
    """In AWS's binary framing."""
    events = [("messageStart", {"role": "assistant"})]
    events += [
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": each}}) for each in say.pieces(say.text)
    ]
    for index, (id_, name, arguments) in enumerate(say.named_calls(), 1):
        place = {"contentBlockIndex": index}
        events.append(("contentBlockStart", place | {"start": {"toolUse": {"toolUseId": id_, "name": name}}}))
        events.append(("contentBlockDelta", place | {"delta": {"toolUse": {"input": arguments}}}))
        events.append(("contentBlockStop", place))
    whole = bedrock_converse(body, say)
    events += [("messageStop", {"stopReason": whole["stopReason"]}), ("metadata", {"usage": whole["usage"]})]
    for kind, fields in events:
        named = {b":event-type": kind.encode(), b":message-type": b"event", b":content-type": b"application/json"}
        head = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in named.items()
        )
        payload = json.dumps(fields).encode()
        message = struct.pack(">II", 16 + len(head) + len(payload), len(head))
        message += struct.pack(">I", zlib.crc32(message)) + head + payload
        yield message + struct.pack(">I", zlib.crc32(message))


def ollama_chat(body: dict, say: Say) -> dict | Iterator[bytes]:
    message = {"role": "assistant", "content": say.text or ""}
    if say.calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": given}} for name, given in say.calls]
    head = {"model": body["model"], "created_at": "2025-01-01T00:00:00Z", "message": message, "done": False}
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": PROMPT_TOKENS, "eval_count": REPLY_TOKENS}
    if not body.get("stream"):
        return head | end
    lines = (head, head | end | {"message": {"role": "assistant", "content": ""}})
    return (json.dumps(line).encode() + b"\n" for line in lines)


SHAPES = {
    "/chat/completions": chat_completion,
    "/v1/responses": response,
    "/v1/messages": anthropic_message,
    ":generateContent": gemini_content,
    ":streamGenerateContent": lambda body, say: [frame(gemini_content(body, say))],
    "/converse": bedrock_converse,
    "/converse-stream": bedrock_stream,
    "/api/chat": ollama_chat,
}
"""By the end of the path."""
