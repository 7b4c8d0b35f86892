"""A long history that is read only as far as needed. A usual turn looks at its two ends, and measures the rest."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, overload

from prompt_layers.chat import Item

FIRST, LAST = 3, 9
"""How many items are read at once."""
_text = attrgetter("text")


class Skimmed(Sequence[Item]):
    """For more than FIRST + LAST items, all without extra tokens. `read` gives those of a slice."""

    def __init__(self, texts: list[str], read: Callable[[slice], list[Item]]) -> None:
        self.texts, self._read = texts, read
        self._items: list[Any] = [None] * len(texts)
        self._items[:FIRST], self._items[-LAST:] = read(slice(FIRST)), read(slice(-LAST, None))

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
        return chain(self._items[:FIRST], self._rest(slice(FIRST, None)))

    def __reversed__(self) -> Iterator[Item]:
        return chain(self._items[: -LAST - 1 : -1], self._rest(slice(-LAST - 1, None, -1)))

    def _rest(self, part: slice) -> Iterator[Item]:
        yield from self._all()[part]

    def _all(self) -> list[Item]:
        if self._items[FIRST] is None:
            self._items[FIRST:-LAST] = self._read(slice(FIRST, -LAST))
        return self._items


def texts_of(items: Sequence[Item]) -> list[str]:
    return items.texts if type(items) is Skimmed else list(map(_text, items))


def extra_tokens_of(items: Sequence[Item]) -> int:
    return 0 if type(items) is Skimmed else sum(map(attrgetter("extra_tokens"), items))
