"""For the dataclasses that each turn builds."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """Frozen for the type checker alone: with `frozen=True`, making one takes five times as long."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
