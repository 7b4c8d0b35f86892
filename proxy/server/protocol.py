"""uvicorn's HTTP protocol, made to ignore offers of HTTP/2.

Java's client sends such an offer with each request, and httptools then skips the request's body.
"""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HTTP2_OFFER = re.compile(rb"([A-Z]++ [^\r]++(?:\r\n[^\r]++)*?)\r\n(?i:upgrade): ?h2c(?=\r\n)")


class IgnoreHttp2Offers(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        inside_body = self.cycle and self.cycle.more_body
        if not inside_body and b"h2c" in data[:8_192] and (offer := _HTTP2_OFFER.match(data)):
            data = offer[1] + data[offer.end() :]
        super().data_received(data)

    def on_message_complete(self) -> None:
        self.cycle.more_body = False  # uvicorn leaves it set if the response was sent before the body came
        super().on_message_complete()
