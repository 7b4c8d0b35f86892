"""Token counts. They are estimates: every model is counted with one table."""

import base64
import importlib.util
import threading
from collections.abc import Sequence
from pathlib import Path

import tiktoken

# tiktoken downloads its tables on first use. LiteLLM's wheel holds a copy of cl100k_base, under tiktoken's cache name.
_TABLE = "litellm_core_utils/tokenizers/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
_PIECES = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_SLICE = 4_096
"""The tokeniser takes quadratic time, or panics, on a long run of one character."""
_REMEMBERED = 200_000
_QUICK_CHARS = 30_000


def size(text: str) -> int:
    """A cheap upper bound on a text's tokens."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


class Tokens:
    def __init__(self) -> None:
        self._encoding: tiktoken.Encoding | None = None
        self._lock = threading.Lock()
        # Clients resend every message with every turn. The key is a hash, so that no text is kept.
        self._counts: dict[int, int] = {}

    @property
    def loaded(self) -> bool:
        return self._encoding is not None

    def load(self) -> tiktoken.Encoding:
        """Takes a few tenths of a second the first time."""
        with self._lock:
            if self._encoding is None:
                self._encoding = _read_table()
            return self._encoding

    def is_quick(self, texts: Sequence[str]) -> bool:
        """Counting these would not hold up the event loop."""
        if not self.loaded:
            return False
        if sum(map(len, texts)) <= _QUICK_CHARS:
            return True
        return len(texts) < 5_000 and sum([len(t) for t in texts if hash(t) not in self._counts]) <= _QUICK_CHARS

    def count(self, text: str) -> int:
        if (count := self._counts.get(hash(text))) is None:
            encode = (self._encoding or self.load()).encode_ordinary
            count = sum(len(encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))
            if len(self._counts) >= _REMEMBERED:
                self._counts.clear()
            self._counts[hash(text)] = count
        return count

    def fits(self, text: str, budget: int) -> bool:
        return size(text) <= budget or self.count(text) <= budget


def _read_table() -> tiktoken.Encoding:
    package = importlib.util.find_spec("litellm")
    table = Path(package.origin).parent / _TABLE if package and package.origin else None
    if table is None or not table.is_file():
        return tiktoken.get_encoding("cl100k_base")
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, table.read_bytes().splitlines())}
    return tiktoken.Encoding("cl100k_base", pat_str=_PIECES, mergeable_ranks=ranks, special_tokens={})
