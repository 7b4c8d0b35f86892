"""A process's copies of teams' facts and of their layers. Each is used only under the version that it was read for."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from prompt_layers.prompt.layer import SharedFact

V = TypeVar("V")


class Recent(Generic[V]):
    """Holds the values that were used last."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: OrderedDict[Hashable, V] = OrderedDict()

    def get(self, key: Hashable) -> V | None:
        if key in self._values:
            self._values.move_to_end(key)
        return self._values.get(key)

    def put(self, key: Hashable, value: V) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._most:
            self._values.popitem(last=False)


@dataclass(frozen=True, slots=True)
class TeamFacts:
    version: str
    by_ref: Mapping[str, SharedFact]


@dataclass(frozen=True, slots=True)
class TeamCache:
    facts: Recent[TeamFacts] = field(default_factory=lambda: Recent(256))
    layers: Recent[str] = field(default_factory=lambda: Recent(2_048))
