"""Server-sent events, split on bytes: a piece may end inside a character, and U+2028 is no line break here."""

from typing import NamedTuple

from proxy.wire.codec import Json, dumps

DONE = b"data: [DONE]\n\n"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Event(NamedTuple):
    raw: bytes
    """As it came, with line feeds for line ends."""
    data: bytes | None
    """None for a comment."""


class Splitter:
    def __init__(self) -> None:
        self._waiting = bytearray()
        self._after_return = False

    @property
    def waiting(self) -> int:
        """Bytes of an event that has not ended yet."""
        return len(self._waiting)

    def feed(self, piece: bytes) -> list[Event]:
        if not piece:
            return []
        after_return = self._after_return
        self._after_return = piece.endswith(b"\r")
        if after_return:
            piece = piece.removeprefix(b"\n")
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self._waiting:
            searched = len(self._waiting) - 1
            self._waiting += piece
            if self._waiting.find(b"\n\n", searched) < 0:
                return []
            piece = bytes(self._waiting)
        *blocks, rest = piece.split(b"\n\n")
        self._waiting[:] = rest
        return [_event(block) for block in blocks if block.strip(b"\n")]

    def end(self) -> list[Event]:
        """Some servers end their last event with no blank line."""
        return self.feed(b"\n\n\n")


def frame(data: Json, name: str | None = None) -> bytes:
    head = f"event: {name}\n".encode() if name and name.isprintable() else b""
    return b"%sdata: %s\n\n" % (head, dumps(data))


def _event(block: bytes) -> Event:
    block = block.lstrip(b"\n").removeprefix(_BYTE_ORDER_MARK)
    lines = [line[5:].removeprefix(b" ") for line in block.split(b"\n") if line.startswith(b"data:")]
    return Event(block + b"\n\n", b"\n".join(lines) if lines else None)
