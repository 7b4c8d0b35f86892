"""What a command would change, as a dry run finds it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from prompt_layers.facts.sweep import Sweep
from prompt_layers.records import Fact, Insight


@dataclass(frozen=True, slots=True)
class Effect:
    changed_facts: Sequence[Fact] = ()
    removed_facts: Collection[str] = ()
    changed_insights: Sequence[Insight] = ()
    removed_insights: Collection[str] = ()
    sweeps: Sequence[Sweep] = ()
