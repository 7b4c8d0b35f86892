"""What a user may ask of memory in a message."""

from dataclasses import dataclass

from prompt_layers.records import FactKind


@dataclass(frozen=True, slots=True)
class Remember:
    text: str
    kind: FactKind
    quote: str
    team: str | None = None
    """The team that it is for, or "" for "the team". None if it is for the user alone."""


@dataclass(frozen=True, slots=True)
class Forget:
    target: str
    """Empty for everything about the user, if it is `broad`; or else if it does not say what."""
    quote: str
    broad: bool = False
    """It is worded as a topic: "everything about…"."""
    explicit: bool = True
    """It can only be meant for memory, unlike "forget my budget", which may set the budget aside."""
    alone: bool = False
    """The message asks for nothing else."""

    def is_order(self, *, opens_chat: bool) -> bool:
        """It may delete one fact unasked. In mid-chat, "forget my budget" more likely sets the budget aside."""
        return self.alone and not self.broad and (self.explicit or opens_chat)


@dataclass(frozen=True, slots=True)
class Unsaved:
    """An item in a list of things to remember that cannot be taken as a fact."""

    text: str
    quote: str


Command = Remember | Forget | Unsaved
