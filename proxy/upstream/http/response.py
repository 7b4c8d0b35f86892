"""One HTTP response, parsed from the bytes that it is fed. No I/O."""

import httptools

from proxy.wire.headers import RawHeaders

_HEAD_BYTES = 2**18


class Garbled(ConnectionError):
    """What came is not HTTP."""


class Response:
    def __init__(self, method: str) -> None:
        self.status = 0
        """Until the head is complete."""
        self.headers: RawHeaders = []
        """With their names in lower case."""
        self.pieces: list[bytes] = []
        """Of the body. The reader takes them out."""
        self.received = 0
        self.complete = False
        self.keeps_alive = False
        self._method = method
        self.on_body = self.pieces.append
        self._parser = httptools.HttpResponseParser(self)
        # Small servers get these wrong, and browsers and curl forgive them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def feed(self, data: bytes) -> None:
        """Raises Garbled."""
        self.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.keeps_alive = False
            if not self.complete:
                raise Garbled from None
        if self.complete:
            del self._parser  # it refers back to us, and would wait for the garbage collector
        elif not self.status and self.received > _HEAD_BYTES:
            raise Garbled

    def feed_end(self) -> None:
        """The server has closed the connection, which is how a body of no stated length ends."""
        framed = self.header(b"content-length") or b"chunked" in self.header(b"transfer-encoding").lower()
        self.complete = bool(self.status) and not framed

    def header(self, wanted: bytes) -> bytes:
        for name, value in self.headers:
            if name == wanted:
                return value
        return b""

    # The parser calls these.

    def on_message_begin(self) -> None:
        if self.complete:
            raise Garbled

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # or it is a trailer
            self.headers.append((name.lower(), value.rstrip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) < 200:
            self.headers.clear()
        elif status >= 600:
            raise Garbled
        else:
            self.status, self.complete = status, self._method == "HEAD"

    def on_message_complete(self) -> None:
        # A tunnel's response lasts as long as the connection, whatever length it states.
        if self.status and self._method != "CONNECT":
            self.complete, self.keeps_alive = True, self._parser.should_keep_alive()
