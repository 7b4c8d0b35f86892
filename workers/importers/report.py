"""What an import brought in, and what it left out and why."""

from collections import Counter
from dataclasses import dataclass, field

_PLURALS = {"saved memory": "saved memories", "entry": "entries"}


@dataclass(frozen=True, slots=True)
class ImportReport:
    source: str
    conversations: int
    """New ones."""
    updated: int
    unchanged: int
    messages: int
    facts: int
    skipped: dict[str, int]
    """By what it was and why: "conversation: empty"."""

    def lines(self) -> list[str]:
        came = f"{_count(self.conversations, 'conversation')}, {_count(self.messages, 'message')}"
        lines = [f"Imported from {self.source}: {came}, {_count(self.facts, 'fact')}."]
        if self.updated:
            lines.append(f"Brought up to date: {_count(self.updated, 'conversation')}.")
        if self.unchanged:
            lines.append(f"Already here: {_count(self.unchanged, 'conversation')}.")
        for what, number in self.skipped.items():
            thing, _, reason = what.partition(": ")
            lines.append(f"Skipped {_count(number, thing)}: {reason}.")
        return lines


@dataclass(slots=True)
class Tally:
    sources: set[str] = field(default_factory=set)
    statuses: Counter[str] = field(default_factory=Counter)
    messages: int = 0
    facts: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def skip(self, thing: str, reason: str) -> None:
        self.skipped[f"{thing}: {reason}"] += 1

    def report(self) -> ImportReport:
        created, updated, unchanged = (self.statuses[each] for each in ("created", "updated", "unchanged"))
        source = " and ".join(sorted(self.sources - {""}))
        skipped = dict(self.skipped.most_common())
        return ImportReport(source, created, updated, unchanged, self.messages, self.facts, skipped)


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing if number == 1 else _PLURALS.get(thing, thing + 's')}"
