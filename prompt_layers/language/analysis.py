"""What the analyzer finds in a message. Facts, summaries and privacy all go by it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from prompt_layers.records import FactKind

if TYPE_CHECKING:
    from prompt_layers.language.encoder.model import Floats

LASTING_KINDS = ("fact", "change", "end", "wish")
_FRAME = 0.6
_SENSITIVE = 0.5
_SURELY_SENSITIVE = 0.7
_WIDTH = 384


@dataclass(frozen=True, slots=True)
class Clause:
    """Each mapping gives the probability of each label. `examples/README.md` says what the labels mean."""

    text: str
    start: int
    """Its place in its sentence."""
    features: "Floats"
    kinds: dict[str, float]
    subjects: dict[str, float]
    topics: dict[str, float]

    @property
    def vector(self) -> "Floats":
        """Its meaning, of length 1."""
        last = self.features[-_WIDTH:]
        unit: Floats = last / float(last @ last) ** 0.5
        return unit

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def lasting(self) -> float:
        """The probability that it says something lasting of the user."""
        return sum(self.kinds[kind] for kind in LASTING_KINDS)

    @property
    def kind(self) -> str:
        return max(self.kinds, key=self.kinds.__getitem__)

    @property
    def lasting_kind(self) -> str:
        """Its kind, given that it says something lasting."""
        return max(LASTING_KINDS, key=self.kinds.__getitem__)

    @property
    def subject(self) -> str:
        return "answers" if self.kind == "wish" else max(self.subjects, key=self.subjects.__getitem__)

    @property
    def is_frame(self) -> bool:
        """It says that the text beside it is not the user's own word."""
        return self.kinds["frame"] + self.kinds["role"] > _FRAME

    @property
    def is_sensitive(self) -> bool:
        return 1 - self.topics["none"] > _SENSITIVE

    @property
    def is_surely_sensitive(self) -> bool:
        return 1 - self.topics["none"] > _SURELY_SENSITIVE

    @property
    def topic(self) -> str:
        """The likeliest of the sensitive ones."""
        return max((topic for topic in self.topics if topic != "none"), key=self.topics.__getitem__)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    """On one line."""
    start: int
    """Its place in the message."""
    whole: Clause
    """The sentence, labelled as one clause."""
    clauses: tuple[Clause, ...]


@dataclass(frozen=True, slots=True)
class Statement:
    """Something lasting that the user said of themselves."""

    text: str
    quote: str
    kind: FactKind
    subject: str
    is_sensitive: bool = False
    topic: str | None = None
    """The sensitive topic that it discloses, if there is little doubt of that."""
    is_change: bool = False


@dataclass(frozen=True, slots=True)
class Analysis:
    sentences: tuple[Sentence, ...] = ()
    """The user's own, without code and pastes. They end with the clause that opens a fiction or another's text."""
    statements: tuple[Statement, ...] = ()
    begins_role: bool = False
    """The user's later messages in this conversation will not be their own word either."""
    is_off_the_record: bool = False
