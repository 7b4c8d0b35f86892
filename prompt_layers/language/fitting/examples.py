"""Reading the files of examples. `examples/README.md` describes their format."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prompt_layers.language.files import LanguageError

EXAMPLES = Path(__file__).parents[1] / "examples"
_MARK = re.compile(r"\{([+-]?\w+|~)\|([^{}]+)\}")
_KINDS = {"+": "change", "-": "end", "~": "referent"}


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    label: str
    subject: str
    """Empty where the label has none."""
    file: str
    """Its name, without the ending."""

    @property
    def language(self) -> str:
        return self.file.partition("-")[0]

    @property
    def held_out(self) -> bool:
        """A tenth, chosen by the text, so that adding examples moves no other."""
        return zlib.crc32(self.text.encode()) % 10 == 0


@dataclass(frozen=True, slots=True)
class Mark:
    span: range
    kind: str
    subject: str
    """Empty where the kind has none."""


def read_examples(
    folder: Literal["clauses", "joints", "messages", "pairs", "sensitive"], root: Path = EXAMPLES
) -> list[Example]:
    examples = []
    for path in sorted((root / folder).glob("*.txt")):
        header = ""
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            line = line.strip()
            if not line or line.startswith("# "):
                continue
            if line[0] == "[" and line[-1] == "]" and line[1:-1].replace(" ", "").isalpha():
                header = line[1:-1]
            elif not header:
                raise LanguageError(f"{folder}/{path.name}, line {number}: no [label] stands above it")
            else:
                label, _, subject = header.partition(" ")
                examples.append(Example(line, label, subject, path.stem))
    return examples


def unmarked(line: str) -> tuple[str, list[Mark]]:
    """A line of `messages/` as the message, and its marks."""
    parts = _MARK.split(line.replace("\\n", "\n"))
    message = parts[0]
    marks = []
    for name, words, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        span = range(len(message), len(message) + len(words))
        if name == "answers":
            marks.append(Mark(span, "wish", ""))
        else:
            marks.append(Mark(span, _KINDS.get(name[0], "fact"), name.lstrip("+-~")))
        message += words + rest
    return message, marks
