"""Asks the model, and asks again for as long as it calls memory tools or refuses. The client sees one reply."""

import asyncio
import time

from prompt_layers.errors import Invalid
from proxy.chat.incoming import Incoming
from proxy.chat.steps import steps_below
from proxy.chat.turn_memory import TurnMemory
from proxy.services import Services
from proxy.upstream.reply import Stream, UpstreamError, Whole, broken, malformed
from proxy.upstream.router import is_refusal
from proxy.wire.client_connection import ClientConnection
from proxy.wire.codec import Json, dumps, object_in
from proxy.wire.headers import RawHeaders

_MOST_FOLLOW_UPS = 4
_MOST_CALLS_PER_ROUND = 10
_STOPPING = {"message": "The proxy is stopping.", "type": "server_error", "param": None, "code": "shutting_down"}
_UNBUFFERED = (b"x-accel-buffering", b"no")  # or nginx holds a stream back


class Rounds:
    def __init__(self, services: Services, incoming: Incoming, memory: TurnMemory, client: ClientConnection) -> None:
        self._services = services
        self._incoming = incoming
        self._memory = memory
        self._client = client
        self.relay = incoming.wire_format.relay(incoming.body, memory.tools.names)
        self._head: tuple[int, RawHeaders] = (200, [])
        self._error: UpstreamError | None = None
        self._refusal_status: int | None = None
        self._sent_at = self._replied_at = time.perf_counter()

    @property
    def answered(self) -> bool:
        """False if the client gets only an error. It will ask again, so nothing is stored yet."""
        return self._client.started or not (self._error or self.relay.failed)

    async def run(self) -> None:
        relay = self.relay
        try:
            reply = await self._ask(with_tools=True)
            self._replied_at = time.perf_counter()
            await self._relay_reply(reply)
            for remaining in reversed(range(_MOST_FOLLOW_UPS)):
                if not (relay.complete and self._memory.tools.names) or not (calls := relay.memory_calls()):
                    break
                results = [await self._memory.run_tool(call) for call in calls[:_MOST_CALLS_PER_ROUND]]
                results += [f"Error: at most {_MOST_CALLS_PER_ROUND} calls at once."] * (len(calls) - len(results))
                await self._client.write(relay.next_round(results))
                await self._relay_reply(await self._ask(with_tools=remaining > 0))
            if relay.complete:
                await self._memory.remember_step(self._refusal_status)
        except UpstreamError as error:
            # A copy, since the traceback would keep the request in a reference cycle.
            self._error = UpstreamError(error.reply, error.cause, verbatim=error.verbatim)
            self._services.metrics.upstream_error(error.cause)
        except Invalid as error:
            if not self._client.started:
                raise
            self._error = UpstreamError.of(502, "malformed", str(error))
        except asyncio.CancelledError:
            # The server has stopped waiting for open streams, or the client has left and will not notice.
            if self._client.started:
                await self._client.finish(*self._head, relay.failure(_STOPPING))
            raise

    def last_bytes(self) -> tuple[int, RawHeaders, bytes]:
        if not self._error:
            return *self._head, self.relay.ending()
        if self._client.started:
            return *self._head, self.relay.failure(self._error.error())
        reply = self._error.reply
        if self._error.verbatim:
            return reply.status, reply.headers, reply.body
        body = self._incoming.wire_format.error_body(reply.status, self._error.error())
        return reply.status, reply.headers, dumps(body)

    def timings(self) -> tuple[tuple[str, float], ...]:
        return (
            ("added", (self._sent_at - self._incoming.began) * 1000),
            ("upstream_status", (self._replied_at - self._sent_at) * 1000),
            ("total", (time.perf_counter() - self._incoming.began) * 1000),
        )

    async def _ask(self, *, with_tools: bool) -> Whole | Stream:
        """Steps down for as long as the upstream refuses. The error that it raises is that of the last request."""
        incoming = self._incoming
        send = self._services.upstreams.send
        body = self._body(with_tools=with_tools)
        while True:
            try:
                reply = await send(incoming.route, incoming.wire_format, body, incoming.bearer, incoming.headers)
            except UpstreamError as error:
                lower = await self._step_down(body, with_tools=with_tools) if is_refusal(error) else None
                if lower is None:
                    raise
                self._refusal_status = error.reply.status
                body = lower
            else:
                self._memory.note_accepted()
                self._client.own_headers = self._memory.headers()
                return reply

    async def _step_down(self, refused: Json, *, with_tools: bool) -> Json | None:
        """The body of the next step that changes anything. None if the refused one was the client's own."""
        for step in steps_below(self._memory.step, self._incoming.request.mode, self._incoming.call):
            await self._memory.step_down(step)
            body = self._body(with_tools=with_tools)
            if body != refused:
                return body
        return None

    def _body(self, *, with_tools: bool) -> Json:
        memory = self._memory
        tools = memory.tools.definitions if with_tools else ()
        # The hidden rounds go with the tools, since they may be what was refused.
        follow_ups = self.relay.follow_ups if memory.tools.names else ()
        return self._incoming.call.outgoing(memory.prompt, tools, follow_ups)

    async def _relay_reply(self, reply: Whole | Stream) -> None:
        self._head = reply.status, reply.headers
        if isinstance(reply, Stream):
            await self._relay_stream(reply)
        elif self._client.started:
            raise malformed("is no stream")
        elif (whole := object_in(reply.body)) is None:
            raise malformed("is not a JSON object")
        else:
            self.relay.take_whole(whole, reply.body)

    async def _relay_stream(self, stream: Stream) -> None:
        relay = self.relay
        client = self._client
        batches = stream.events()
        self._services.metrics.stream_opened()
        try:
            if not client.started:
                await client.start(stream.status, [*stream.headers, _UNBUFFERED])
            async for events in batches:
                await client.write(b"".join([relay.take_event(event) for event in events if not relay.over]))
                if relay.over:
                    break
        except UpstreamError:
            # After the finish reason, a break loses only the token counts.
            if not relay.complete:
                raise
        finally:
            self._services.metrics.stream_closed()
            await stream.close(relay.over)
            await batches.aclose()
        if not (relay.complete or relay.failed):
            raise broken()
