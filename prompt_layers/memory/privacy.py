"""What may stand in a fact, title, snippet or insight."""

from dataclasses import dataclass

from prompt_layers.memory.masking import is_masked, mask


@dataclass(frozen=True, slots=True)
class Kept:
    text: str
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Refused:
    reason: str


def screen_fact(text: str, *, allow_sensitive: bool) -> Kept | Refused:
    return Refused("secrets and identifying numbers are never saved") if is_masked(mask(text)) else Kept(text)


def screen_passage(text: str, *, allow_sensitive: bool) -> str | None:
    return mask(text)
