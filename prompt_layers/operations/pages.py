"""Lists in pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from prompt_layers import limits
from prompt_layers.context import T
from prompt_layers.errors import Invalid


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    has_more: bool


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Listed = TypeVar("Listed", bound=_HasId)


def check_limit(limit: int) -> None:
    if not 1 <= limit <= limits.PAGE_ITEMS:
        raise Invalid(f"limit must be between 1 and {limits.PAGE_ITEMS}.")


def page_of(items: Sequence[Listed], limit: int, after: str | None) -> Page[Listed]:
    check_limit(limit)
    start = 0
    if after is not None:
        start = next((at + 1 for at, item in enumerate(items) if item.id == after), 0)
        if not start:
            raise Invalid("after names nothing in this list.")
    return Page(items[start : start + limit], start + limit < len(items))
