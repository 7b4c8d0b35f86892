"""The one loader of language data. `data/` has a folder for each language, with a file for each part."""

import tomllib
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from prompt_layers.errors import BadConfig

DATA = Path(__file__).with_name("data")
Part = Literal["commands", "rules", "search", "sensitive", "teams"]

T = TypeVar("T")


class LanguageError(BadConfig):
    """A language file that cannot be used."""


def paths(part: Part) -> list[Path]:
    """That part's file in each language that has one, in the order of the languages' codes."""
    return sorted(DATA.glob(f"*/{part}.toml"))


def read(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), shape)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeDecodeError) as error:
        raise LanguageError(f"{path.parent.name}/{path.name}: {error}") from error


def read_all(part: Part, shape: type[T]) -> list[T]:
    return [read(path, shape) for path in paths(part)]
