"""Hangs up on a request that takes too long to arrive, which uvicorn would wait for without end."""

import asyncio
from typing import Any

from prompt_layers import limits
from proxy.server.protocol import IgnoreHttp2Offers
from proxy.wire.codec import dumps
from proxy.wire.formats import format_of_request
from proxy.wire.headers import by_name

_HEAD = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
)
_ERROR = {
    "message": "The request took too long to arrive.",
    "type": "invalid_request_error",
    "param": None,
    "code": "request_timeout",
}


class LimitArrival(IgnoreHttp2Offers):
    _timer: asyncio.TimerHandle | None = None
    _is_whole = False
    """The last bytes that came were the end of a request."""
    _earned = 0.0
    """The seconds that the body's bytes have added since the timer was set."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait(limits.ARRIVAL_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._is_whole = False
        super().data_received(data)
        if not self._is_whole and self._timer is None:
            self._wait(limits.ARRIVAL_SECONDS)

    def on_message_begin(self) -> None:
        self._is_whole = False
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._earned += len(body) / limits.ARRIVAL_BYTES_A_SECOND
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_whole = True
        self._stop_waiting()
        super().on_message_complete()

    def _wait(self, seconds: float) -> None:
        self._timer = self.loop.call_later(seconds, self._time_is_up)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._earned = 0

    def _time_is_up(self) -> None:
        cycle = self.cycle
        in_body = bool(cycle) and cycle.more_body
        is_answering = bool(cycle) and not cycle.more_body and not cycle.response_complete
        if self.flow.read_paused or is_answering:
            self._wait(limits.ARRIVAL_SECONDS)  # It is the client that waits for us.
        elif self._earned:
            self._wait(self._earned)
            self._earned = 0
        else:
            if in_body and not cycle.response_started:
                self._send_timeout()
            self.transport.close()

    def _send_timeout(self) -> None:
        wire_format = format_of_request(self.scope["path"], by_name(self.headers))
        body = dumps(wire_format.error_body(408, _ERROR))
        self.transport.write(_HEAD % len(body) + body)
