"""Keyed hashes by which a turn is recognised without its text."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from prompt_layers import limits

HALF = 10

MARK = 2 * HALF

_FEW_BYTES = 20

_WHITE_SPACE = b" \t\n\r\v\f"


class Exchange(NamedTuple):
    said: str | None
    """None for the assistant's greeting, before the user has said anything."""
    replies: tuple[str, ...]


class Fingerprinter:
    def __init__(self, secret: str) -> None:
        self._hasher = blake2b(digest_size=HALF // 2, key=secret.encode()[:64]).copy

    def hash(self, text: str) -> str:
        """Clients reflow white space, so it does not count."""
        hasher = self._hasher()
        hasher.update(text[: limits.MESSAGE_CHARS].encode(errors="replace").translate(None, _WHITE_SPACE))
        return hasher.hexdigest()

    def mark(self, exchange: Exchange) -> str:
        return self.mark_of(self.hash(exchange.said or ""), exchange.replies)

    def mark_of(self, said: str, replies: Sequence[str]) -> str:
        """Only the last reply counts: clients may drop those of earlier tool rounds."""
        return said + self.hash(f"{said}>{replies[-1]}" if replies else said)

    def opened(self, mark: str) -> str:
        return self.mark_of(mark[:HALF], ())

    def burial_hashes(self, mark: str, said: str) -> list[str]:
        """The hashes by which a deleted turn is known again.

        Clients alter replies, so the user's words suffice, unless they are as few as "go on".
        """
        return [
            mark[HALF:],
            self.opened(mark)[HALF:],
            *([mark[:HALF]] if len(said[:99].encode(errors="replace")) > _FEW_BYTES else ()),
        ]
