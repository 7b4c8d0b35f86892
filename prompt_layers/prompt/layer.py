"""What the layers are built from, and what they have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from prompt_layers.chat import LayerName, LeftOut
from prompt_layers.facts.outdated import Outdated
from prompt_layers.language.privacy import screen_passage
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Account, Conversation, Fact, Insight, Usage


@dataclass(frozen=True, slots=True)
class Material:
    """What is stored about a user. Facts and insights are of all scopes; conversations only of those in sight."""

    facts: Sequence[Fact]
    insights: Sequence[Insight]
    conversations: Sequence[Conversation]
    usage: Usage


@dataclass(frozen=True, slots=True)
class SharedFact:
    """A team's fact, as its members' prompts may use it."""

    team: str
    fact: Fact
    ref: str
    """Names it among the facts of all teams."""
    terms: frozenset[str]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Sentences of one past turn. One of the two speakers' may be empty."""

    conversation_id: str
    turn: int
    message_id: str
    at: float
    user: str
    assistant: str


@dataclass(frozen=True, slots=True)
class Relevance:
    """What a search for the conversation's opening found."""

    excerpts: Sequence[Excerpt] = ()
    """Best first."""
    fact_closeness: Mapping[str, float] = field(default_factory=dict)
    """By the fact's id, or a shared one's ref. Empty if all facts fit, or meaning could not be used."""
    is_complete: bool = True
    """False if a part of the search took too long, or failed."""


@dataclass(frozen=True, slots=True)
class LayerInput:
    account: Account
    material: Material
    scopes: tuple[str, ...]
    opening: str
    """The conversation's first message."""
    now: float
    outdated: Outdated
    templates: Templates
    zone: tzinfo = UTC
    relevance: Relevance = field(default_factory=Relevance)
    shared: Sequence[SharedFact] = ()
    """The active facts of the user's teams, in the scopes in sight."""
    budget: int = 0

    def render(self, name: str, **values: object) -> str:
        return self.templates.render(name, zone=self.zone, **values)

    def too_sensitive(self, text: str) -> bool:
        return too_sensitive(text, self.account)


def too_sensitive(text: str, account: Account) -> bool:
    """Text is screened when it is stored. This catches what was stored before `allow_sensitive` went off."""
    lax_before = account.was_lax and not account.switches.allow_sensitive
    return lax_before and screen_passage(text, allow_sensitive=False) != text


@dataclass(frozen=True, slots=True)
class Content:
    """What a layer would like to say."""

    entries: Sequence[str | None]
    """The id of each entry, the most valuable first. None for a detail of an earlier entry."""
    render: Callable[[int], str]
    """The layer's text with that many entries."""
    left_out: Sequence[LeftOut] = ()
    why_last: Callable[[str], str] = lambda entry: "over the memory budget"


@dataclass(frozen=True, slots=True)
class Layer:
    name: LayerName
    content: Callable[[LayerInput], Content]
    reserve: float
    """The share of the budget that is kept for it while earlier layers take theirs."""
