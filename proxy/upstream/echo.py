"""The model `memstrata-echo`, which answers with the prompt that it was sent."""

import secrets
import time
from collections.abc import AsyncIterator

from prompt_layers.routing import ECHO
from proxy.upstream.reply import JSON_TYPE, STREAM_TYPE, Stream, Whole
from proxy.wire import sse
from proxy.wire.api import tool_name
from proxy.wire.codec import Json, as_object, as_objects, dumps
from proxy.wire.content import read_content

_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def echo(body: Json) -> Whole | Stream:
    sections = [_section(message) for message in body["messages"]]
    if tools := as_objects(body.get("tools")):
        sections.append("[tools]\n" + ", ".join(map(tool_name, tools)))
    message = {"role": "assistant", "content": "\n\n".join(sections)}
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": ECHO}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = head | {"object": "chat.completion", "choices": [choice], "usage": _NO_USAGE}
        return Whole([JSON_TYPE], dumps(reply))

    async def frames() -> AsyncIterator[bytes]:
        chunk = head | {"object": "chat.completion.chunk"}
        yield sse.frame(chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]})
        yield sse.frame(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
        if as_object(body.get("stream_options")).get("include_usage"):
            yield sse.frame(chunk | {"choices": [], "usage": _NO_USAGE})
        yield sse.DONE

    async def close(ended: bool) -> None:
        """It holds nothing open."""

    return Stream([STREAM_TYPE], frames(), close)


def _section(message: Json) -> str:
    text, other_parts = read_content(message.get("content"))
    notes = ["(and parts that are not text)"] if other_parts else []
    notes += [f"(calls {tool_name(call)})" for call in as_objects(message.get("tool_calls"))]
    return "\n".join(filter(None, [f"[{message.get('role')}]", text, *notes]))
