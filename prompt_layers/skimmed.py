"""A long history whose middle is read only if need be. A usual turn looks at the two ends, and measures the rest."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, overload

from prompt_layers.chat import Item

_text = attrgetter("text")


class Skimmed(Sequence[Item]):
    def __init__(
        self, first: list[Item], last: list[Item], count: int, size: int, chars: int, read: Callable[[], list[Item]]
    ) -> None:
        """`read` gives the `count` items between. `size` bounds their tokens, and `chars` estimates their length."""
        self._items: list[Any] = [*first, *[None] * count, *last]
        self._first, self._last, self._read = first, last, read
        self.known, self.unread_size, self.unread_chars = first + last, size, chars

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, at: int) -> Item: ...
    @overload
    def __getitem__(self, at: slice) -> list[Item]: ...
    def __getitem__(self, at: int | slice) -> Item | list[Item]:
        found = self._items[at]
        return self._all()[at] if found is None or (isinstance(at, slice) and None in found) else found

    def __iter__(self) -> Iterator[Item]:
        if not self.unread_size:
            return iter(self._items)
        return chain(self._first, self._later(slice(len(self._first), None)))

    def __reversed__(self) -> Iterator[Item]:
        return chain(reversed(self._last), self._later(slice(-len(self._last) - 1, None, -1)))

    def _later(self, part: slice) -> Iterator[Item]:
        yield from self._all()[part]

    def _all(self) -> list[Item]:
        if self.unread_size:
            self.known = self._items = [*self._first, *self._read(), *self._last]
            self.unread_size = self.unread_chars = 0
        return self._items


def chars_of(items: Sequence[Item]) -> int:
    """An estimate, if some are unread."""
    known, unread = (items.known, items.unread_chars) if type(items) is Skimmed else (items, 0)
    return sum(map(len, map(_text, known))) + unread
