"""A bounded cache of what was worked out from texts. It holds their hashes, so no user's words stay in a process."""

import hashlib
import secrets
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class HashCache(Generic[T]):
    """Drops the least recently used value. A value must not hold its text either."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._secret = secrets.token_bytes(16)
        self._values: OrderedDict[bytes, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, text: str) -> T | None:
        key = self._key(text)
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, text: str, value: T) -> None:
        key = self._key(text)
        with self._lock:
            self._values[key] = value
            if len(self._values) > self._size:
                self._values.popitem(last=False)

    def _key(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16, key=self._secret).digest()
