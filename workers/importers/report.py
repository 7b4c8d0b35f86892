"""What an import brought in, and what it left out and why."""

from collections import Counter
from dataclasses import dataclass, field

from prompt_layers.language.words import label

_PLURALS = {"saved memory": "saved memories", "entry": "entries", "reply": "replies"}
SWITCH_IS = {
    "saved_memory": "Saved memory is",
    "chat_history": "Chat history is",
    "infer": "Guesses are",
    "allow_sensitive": "Sensitive topics is",
}
"""The start of a sentence about each switch, under the name that the web page gives it."""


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
    replaced: int = 0
    """Stored replies that gave way to newer ones."""
    projects: dict[str, str] = field(default_factory=dict)
    """The scope of each project, with its name if the export has one."""
    switched: dict[str, bool] = field(default_factory=dict)
    """The switches that changed, with their new values."""

    def lines(self) -> list[str]:
        came = f"{_count(self.conversations, 'conversation')}, {_count(self.messages, 'message')}"
        lines = [f"Imported from {self.source}: {came}, {_count(self.facts, 'fact')}."]
        if self.updated:
            lines.append(f"Brought up to date: {_count(self.updated, 'conversation')}.")
        if self.unchanged:
            lines.append(f"Already here: {_count(self.unchanged, 'conversation')}.")
        if self.replaced:
            lines.append(f"Replaced by a newer reply to the same message: {_count(self.replaced, 'reply')}.")
        for scope, name in self.projects.items():
            project = f'The project "{name}"' if name else "A project"
            lines.append(f"{project} has the scope {scope}.")
        for switch, is_on in self.switched.items():
            lines.append(f"{SWITCH_IS[switch]} now {'on' if is_on else 'off'}.")
        return lines + skipped_lines(self.skipped)


def skipped_lines(skipped: dict[str, int]) -> list[str]:
    lines = []
    for what, number in skipped.items():
        thing, _, reason = what.partition(": ")
        lines.append(f"Skipped {_count(number, thing)}: {reason}.")
    return lines


@dataclass(slots=True)
class Tally:
    sources: set[str] = field(default_factory=set)
    statuses: Counter[str] = field(default_factory=Counter)
    messages: int = 0
    facts: int = 0
    replaced: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    project_scopes: set[str] = field(default_factory=set)
    project_names: dict[str, str] = field(default_factory=dict)
    switched: dict[str, bool] = field(default_factory=dict)

    def skip(self, thing: str, reason: str, number: int = 1) -> None:
        self.skipped[f"{thing}: {reason}"] += number

    def report(self) -> ImportReport:
        created, updated, unchanged = (self.statuses[each] for each in ("created", "updated", "unchanged"))
        source = " and ".join(sorted(self.sources - {""}))
        skipped = dict(self.skipped.most_common())
        projects = {scope: label(self.project_names.get(scope, "")) for scope in sorted(self.project_scopes)}
        return ImportReport(
            source,
            created,
            updated,
            unchanged,
            self.messages,
            self.facts,
            skipped,
            self.replaced,
            projects,
            self.switched,
        )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing if number == 1 else _PLURALS.get(thing, thing + 's')}"
