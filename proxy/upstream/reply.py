"""What comes back from any upstream: a whole reply, a stream of bytes, or an error in OpenAI's shape."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from prompt_layers import limits
from prompt_layers.errors import MemstrataError
from proxy.wire import sse
from proxy.wire.codec import Json, as_object, as_objects, as_text, dumps, loads, object_in
from proxy.wire.headers import RawHeaders

JSON_TYPE = (b"content-type", b"application/json")
STREAM_TYPE = (b"content-type", b"text/event-stream; charset=utf-8")


@dataclass(frozen=True, slots=True)
class Whole:
    headers: RawHeaders
    body: bytes
    status: int = 200


@dataclass(frozen=True, slots=True)
class Stream:
    headers: RawHeaders
    pieces: AsyncIterator[bytes]
    """Raises UpstreamError if it breaks or stalls."""
    close: Callable[[bool], Awaitable[None]]
    """Must be called; with True if the reply was read to its logical end, so that its connection may be kept."""
    status: int = 200

    @property
    def content_type(self) -> bytes:
        return dict(self.headers).get(b"content-type", b"")

    async def read_whole(self) -> Whole:
        try:
            body = b"".join([piece async for piece in self.pieces])
        finally:
            await self.close(False)
        return Whole(self.headers, body, self.status)

    async def events(self) -> AsyncGenerator[list[sse.Event], None]:
        """The events, in batches of those that arrived together."""
        splitter = sse.Splitter()
        async for piece in self.pieces:
            if events := splitter.feed(piece):
                yield events
            elif splitter.waiting > limits.BODY_BYTES:
                raise malformed("is no stream of events")
        # Half an event is not passed on: the client would stumble over it, and miss the error that follows.
        yield [each for each in splitter.end() if each.data == b"[DONE]" or object_in(each.data or b"")]


class UpstreamError(MemstrataError):
    """The upstream's refusal as it came, or our account of why it gave no answer."""

    status = 502
    code = "upstream_error"

    def __init__(self, reply: Whole, cause: str, *, verbatim: bool = False) -> None:
        self.reply = reply
        self.cause = cause
        self.verbatim = verbatim
        """The reply's body is the upstream's own."""
        super().__init__(self.error()["message"])

    @classmethod
    def of(cls, status: int, cause: str, message: str, headers: RawHeaders | None = None) -> "UpstreamError":
        error = {"message": message, "type": "upstream_error", "param": None, "code": f"upstream_{cause}"}
        kept = [(name, value) for name, value in headers or () if name != b"content-type"]
        return cls(Whole([JSON_TYPE, *kept], dumps({"error": error}), status), cause)

    @classmethod
    def refusal(cls, reply: Whole) -> "UpstreamError":
        """A gateway's HTML page is put into OpenAI's shape; JSON stays as it is."""
        try:
            loads(reply.body)
        except ValueError:
            page = " ".join(reply.body[:2000].decode(errors="replace").split())
            message = f"The upstream answered {reply.status}: {page or 'no reason given'}"
            return cls.of(reply.status, str(reply.status), message, reply.headers)
        return cls(reply, str(reply.status), verbatim=True)

    def error(self) -> Json:
        """The object that belongs under "error". Servers differ in where they put it."""
        value = loads(self.reply.body)
        outer = next(iter(as_objects(value)), as_object(value))
        inner = as_object(outer.get("error")) or outer
        message = as_text(inner.get("message")) or as_text(outer.get("error")) or dumps(value).decode()[:2000]
        return {"type": "upstream_error", "param": None, "code": None} | inner | {"message": message}


def stalled(seconds: float) -> UpstreamError:
    return UpstreamError.of(504, "timeout", f"The upstream sent nothing for {seconds:g} seconds.")


def broken() -> UpstreamError:
    return UpstreamError.of(502, "broken", "The upstream's reply broke off before its end.")


def malformed(what: str) -> UpstreamError:
    return UpstreamError.of(502, "malformed", f"The upstream's reply {what}. Is its base URL right? Most end in /v1.")
