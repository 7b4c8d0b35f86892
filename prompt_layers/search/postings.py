"""Which passages hold each term."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Postings:
    terms: NDArray[np.uint32]
    """Distinct and sorted."""
    offsets: NDArray[np.int32]
    """Where each term's passages begin in `passages`, and where the last one's end."""
    passages: NDArray[np.unsignedinteger[Any]]

    @classmethod
    def of(cls, terms: NDArray[np.uint32], passages: NDArray[np.integer[Any]]) -> Self:
        """The arguments have an item for each term of each passage."""
        pairs = np.empty((len(terms), 2), "<u4")
        pairs[:, 0] = passages
        pairs[:, 1] = terms
        # Read as one number, a pair sorts by its term, and several times as fast as by `argsort`.
        pairs.view("<u8").sort(axis=0)
        ordered = pairs[:, 1]
        is_first = np.ones(len(ordered), bool)
        is_first[1:] = ordered[1:] != ordered[:-1]
        firsts = np.flatnonzero(is_first)
        narrowest = np.min_scalar_type(int(passages.max(initial=0)))
        return cls(ordered[firsts], np.append(firsts, len(ordered)).astype(np.int32), pairs[:, 0].astype(narrowest))

    @property
    def size(self) -> int:
        return self.terms.nbytes + self.offsets.nbytes + self.passages.nbytes

    def holding(self, terms: NDArray[np.uint32]) -> list[NDArray[np.unsignedinteger[Any]]]:
        """The passages for each of these terms."""
        starts = self.offsets[self.terms.searchsorted(terms, "left")].tolist()
        stops = self.offsets[self.terms.searchsorted(terms, "right")].tolist()
        return [self.passages[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def term_of_each(self) -> NDArray[np.uint32]:
        """For each item of `passages`."""
        return np.repeat(self.terms, np.diff(self.offsets))
