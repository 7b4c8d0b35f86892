"""A model server on loopback that says what a test scripts, and notes what it was asked.

    with ScriptedUpstream() as upstream:
        upstream.script = lambda body: Say("Hello.")      # or: upstream.play(Say(calls=[...]), Say("Done."))
        ... point the product at upstream.url ...
        assert upstream.last.body["messages"] == ...

It runs in a thread of its own, so that blocking and async tests can both use it.
"""

import asyncio
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from tests.support.shapes import SHAPES, Say

__all__ = ["Received", "Say", "ScriptedUpstream"]


@dataclass
class Received:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    """With names in lower case."""
    raw: bytes
    body: dict
    """Empty unless it was JSON."""


class ScriptedUpstream:
    """Speaks Chat Completions and Responses, and the chat APIs of the providers in `shapes.SHAPES`."""

    def __init__(self) -> None:
        self.reset()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.origin = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        self.url = f"{self.origin}/v1"

    def reset(self) -> None:
        self.script: Callable[[dict], Say] = lambda body: Say()
        """Answers chat requests. It runs in a thread, so it may block."""
        self.pages: dict[str, object] = {
            "/v1/models": {"object": "list", "data": [{"id": "test-model", "object": "model", "owned_by": "tests"}]},
        }
        """JSON, or a function of the Received that gives it or a response, by path. None makes a path answer 404."""
        self.chats: list[Received] = []
        self.received: list[Received] = []
        """Every request, chats included."""
        self.abandoned = threading.Event()
        """Set when a client hangs up before its reply is complete."""
        self.bytes_sent = 0

    def play(self, *replies: Say) -> None:
        """Answers with each in turn, and then with the last one again."""
        waiting = list(replies)
        self.script = lambda body: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    @property
    def last(self) -> Received:
        return self.chats[-1]

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> "ScriptedUpstream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def _listen(self) -> str:
        app = web.Application(client_max_size=2**28)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        raw = await request.read()
        body = json.loads(raw) if raw.startswith(b"{") else {}
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.method, request.path, request.query_string, headers, raw, body)
        self.received.append(received)
        shape = next((shape for ending, shape in SHAPES.items() if request.path.endswith(ending)), None)
        if (page := self.pages.get(request.path)) is not None:
            answer = page(received) if callable(page) else page
            return answer if isinstance(answer, web.Response) else web.json_response(answer)
        if shape is None or request.path in self.pages:
            return web.json_response({"error": {"message": f"No route {request.path}"}}, status=404)

        self.chats.append(received)
        abandoned = self.abandoned
        try:
            say = await asyncio.to_thread(self.script, body)
            await asyncio.sleep(say.delay)
            if say.raw is not None:
                return web.Response(body=say.raw, status=say.status, headers=say.headers)
            if say.status != 200:
                error = {"message": say.text, "type": "scripted_error", "param": None, "code": None}
                return web.json_response({"error": error}, status=say.status, headers=say.headers)
            reply = shape(body, say)
            if isinstance(reply, dict):
                return web.json_response(reply, headers=say.headers)
            return await self._stream(request, reply, say)
        except (asyncio.CancelledError, ConnectionError):
            abandoned.set()
            raise asyncio.CancelledError from None

    async def _stream(self, request: web.Request, frames, say: Say) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | say.headers)
        await response.prepare(request)
        for count, frame in enumerate(frames):
            if count == say.break_after:
                request.transport.close()
                return response
            if count == say.stall_after:
                await asyncio.Event().wait()
            await response.write(frame)
            self.bytes_sent += len(frame)
            if say.pause:
                await asyncio.sleep(say.pause)
        await response.write_eof()
        return response
