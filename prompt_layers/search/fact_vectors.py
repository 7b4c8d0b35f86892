"""The vectors of users' facts, made when first needed and kept in this process."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from prompt_layers.records import Fact, Owner
from prompt_layers.search.embedder import Embedder
from prompt_layers.search.entries import Int8s, quantise
from prompt_layers.search.query import Meaning

_MOST_VECTORS = 20_000


class FactVectors:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._known: OrderedDict[Owner, dict[int, Int8s]] = OrderedDict()
        """By a hash of the fact's text."""
        self._lock = threading.Lock()

    def closeness(self, owner: Owner, facts: Sequence[Fact], meaning: Meaning) -> dict[str, float]:
        """By id. Blocks. The vectors of the user's other facts are dropped, so a deleted one's does not stay."""
        known = self._known.get(owner, {})
        vectors = {hash(fact.text): known[hash(fact.text)] for fact in facts if hash(fact.text) in known}
        if missing := [fact.text for fact in facts if hash(fact.text) not in vectors]:
            vectors.update(zip(map(hash, missing), quantise(self._embedder.embed(missing)), strict=True))
        with self._lock:
            self._known[owner] = vectors
            self._known.move_to_end(owner)
            while sum(map(len, self._known.values())) > _MOST_VECTORS:
                self._known.popitem(last=False)
        rows = np.array([vectors[hash(fact.text)] for fact in facts], np.float32)
        cosines = rows @ meaning.vector / np.maximum(np.linalg.norm(rows, axis=1), 1)
        return dict(zip((fact.id for fact in facts), meaning.closeness(cosines).tolist(), strict=True))
