"""Presents an upstream's Chat Completions reply in the client's format."""

from collections.abc import AsyncIterator
from dataclasses import replace

from proxy.upstream.reply import Stream, UpstreamError, Whole, broken, malformed
from proxy.wire.api import ReplyBridge
from proxy.wire.codec import dumps, object_in


def translate_reply(reply: Whole | Stream, bridge: ReplyBridge) -> Whole | Stream:
    if isinstance(reply, Stream):
        return replace(reply, pieces=_frames(reply, bridge))
    completion = object_in(reply.body) or {}
    if not completion.get("choices"):
        if completion.get("error"):
            raise UpstreamError.refusal(replace(reply, status=502))
        raise malformed("has no choices")
    bridge.take(completion)
    bridge.end()
    return replace(reply, body=dumps(bridge.response))


async def _frames(stream: Stream, bridge: ReplyBridge) -> AsyncIterator[bytes]:
    yield bridge.begin()
    async for events in stream.events():
        for event in events:
            if event.data is None:
                yield event.raw
            elif event.data.startswith(b"[DONE]"):
                yield bridge.end()
                return
            elif chunk := object_in(event.data):
                if chunk.get("error"):
                    raise UpstreamError.refusal(Whole([], event.data, 502))
                yield bridge.take(chunk)
    if not bridge.reason:
        raise broken()
    yield bridge.end()
