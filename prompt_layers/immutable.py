"""For the frozen dataclasses that each turn builds, some thirty of them."""

from dataclasses import MISSING, dataclass, field, fields
from types import FunctionType
from typing import Any, Protocol, TypeVar, cast, dataclass_transform

import msgspec

T = TypeVar("T")

_METHODS = (FunctionType, property, classmethod, staticmethod)
_OF_A_DATACLASS = ("__dataclass_fields__", "__dataclass_params__", "__doc__", "__repr__")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """Like `dataclass(frozen=True, slots=True)`, but its instances are msgspec Structs, which are built in C.

    `dataclasses.replace` and `asdict` work on them. The class takes no base and no `default_factory`.
    """
    own = {name: each for name, each in vars(cls).items() if isinstance(each, _METHODS) and "__annotate" not in name}
    plain: Any = dataclass(frozen=True)(cls)
    own |= {name: getattr(plain, name) for name in _OF_A_DATACLASS}
    parts = [(f.name, f.type, msgspec.NODEFAULT if f.default is MISSING else f.default) for f in fields(plain)]
    return cast(type[T], msgspec.defstruct(cls.__name__, parts, module=cls.__module__, namespace=own, frozen=True))


class _Changed(Protocol):
    def __call__(self, value: T, /, **changes: object) -> T: ...


changed = cast(_Changed, msgspec.structs.replace)
"""`dataclasses.replace` for an `immutable`: quicker, but the type checker does not see the names."""
