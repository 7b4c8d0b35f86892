"""What a command would change, as a dry run finds it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.facts.sweep import Sweep
from prompt_layers.records import Conversation, Fact, Insight, Turn


@dataclass(frozen=True, slots=True)
class Effect:
    changed_facts: Sequence[Fact] = ()
    removed_facts: Collection[str] = ()
    changed_insights: Sequence[Insight] = ()
    removed_insights: Collection[str] = ()
    sweeps: Mapping[str, Sweep] = field(default_factory=dict)
    """By the conversation's ref."""

    def followed_by(self, later: "Effect") -> "Effect":
        return Effect(
            [*self.changed_facts, *later.changed_facts],
            {*self.removed_facts, *later.removed_facts},
            [*self.changed_insights, *later.changed_insights],
            {*self.removed_insights, *later.removed_insights},
            {**self.sweeps, **later.sweeps},
        )

    def facts_after(self, stored: Iterable[Fact]) -> list[Fact]:
        """Oldest first."""
        facts = {fact.id: fact for fact in (*stored, *self.changed_facts)}
        kept = [fact for fact in facts.values() if fact.id not in self.removed_facts]
        return sorted(kept, key=lambda fact: (fact.created_at, fact.id))

    def insights_after(self, stored: Iterable[Insight]) -> list[Insight]:
        insights = {each.id: each for each in (*stored, *self.changed_insights)}
        return [each for each in insights.values() if each.id not in self.removed_insights]

    def conversation_after(self, stored: Conversation) -> Conversation | None:
        """None if it goes whole."""
        sweep = self.sweeps.get(stored.ref)
        if sweep is None:
            return stored
        return None if sweep.whole else replace(stored, title=sweep.title, summary=sweep.summary)

    def turn_after(self, ref: str, position: int, stored: Turn, index_entry: bytes) -> tuple[Turn, bytes]:
        """A turn that changes loses its entry in the search index."""
        sweep = self.sweeps.get(ref)
        if sweep and sweep.whole:
            return Turn(()), b""
        if sweep and position in sweep.turns:
            return sweep.turns[position], b""
        return stored, index_entry
