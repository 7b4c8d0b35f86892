"""What a deletion takes from each kind of record. Pure: forgetting/deletion.py reads them and writes the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.facts import cuts, removal
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.targets import DeletionTarget
from prompt_layers.language import keywords, privacy
from prompt_layers.language.words import fold
from prompt_layers.records import Conversation, Fact, Insight, Message, Origin, Summary, Turn

_FEWEST_CONVERSATIONS = 3
"""Behind an insight."""


@dataclass(frozen=True, slots=True)
class Sweep:
    """What one conversation loses."""

    conversation: Conversation
    """As it was read."""
    title: str | None = None
    summary: Summary | None = None
    turns: Mapping[int, Turn] = field(default_factory=dict)
    """Those that change, by position."""
    messages: Sequence[Message] = ()
    """Those that go or lose something, as they were."""
    whole: bool = False
    mentions: int = 0
    """Messages that stay and hold a distinctive word of a deleted fact."""
    keeps: int = 0
    """For a piece of a `whole` one: so many turns are left for later pieces."""
    spared: Sequence[str] = ()
    """The texts that stay because they were unticked."""

    @property
    def changes(self) -> bool:
        heading = (self.conversation.title, self.conversation.summary)
        return self.whole or bool(self.turns) or (self.title, self.summary) != heading


def sweep_conversation(target: DeletionTarget, conversation: Conversation, turns: Sequence[Turn]) -> Sweep:
    if target.takes_whole(conversation):
        return Sweep(conversation, messages=[each for turn in turns for each in turn.messages], whole=True)
    facts = target.facts_in(conversation.scope)
    topics = target.topics_in(conversation.scope)
    distinctive = [trace for fact in facts for trace in fact.distinctive]
    changed: dict[int, Turn] = {}
    lost: list[Message] = []
    spared: list[str] = []
    mentions = 0
    for position, turn in enumerate(turns):
        left = turn
        if any(keywords.holds(topics, message.text) for message in turn.messages):
            left = removal.without_topic(left, topics)
        for fact in facts:
            left = fact.remove_from(left, conversation.scope, conversation.id)
        if left != turn:
            left, kept = target.selection.apply(conversation.ref, turn, left)
            spared += kept
        if left != turn:
            changed[position] = left
            lost += [message for message in turn.messages if message not in left.messages]
        mentions += sum(keywords.holds(distinctive, message.text) for message in left.messages)
    if (spared and not changed) or conversation.ref in target.selection.unticked:
        return Sweep(conversation, conversation.title, conversation.summary, mentions=mentions, spared=spared)
    remains = conversation.archived or any(changed.get(at, turn).messages for at, turn in enumerate(turns))
    title, summary = _sweep_heading(target, conversation, lost)
    return Sweep(conversation, title, summary, changed, lost, bool(changed) and not remains, mentions, spared=spared)


def _sweep_heading(
    target: DeletionTarget, conversation: Conversation, lost: Sequence[Message]
) -> tuple[str | None, Summary | None]:
    scope = conversation.scope
    facts = target.facts_in(scope)
    cited = {o.message_id for each in facts for o in each.fact.origins if o.conversation_id == conversation.id}
    said = {message.id for message in lost if message.role == "user"}

    def goes(text: str, *, made_of_it: bool) -> bool:
        return target.is_in(text, scope) or (made_of_it and any(each.is_repeated_in(text) for each in facts))

    title = conversation.title
    if title and goes(title, made_of_it=bool(said or cited)):
        title = None
    summary = conversation.summary
    if summary is None:
        return title, None
    snippets = tuple(
        each
        for each in summary.snippets
        if each.message_id not in said and not goes(each.text, made_of_it=each.message_id in cited)
    )
    if said or snippets != summary.snippets or goes(summary.title, made_of_it=bool(cited)):
        # A model's words may paraphrase any message that it read; but of archived turns they are all there is.
        summary = Summary("", () if summary.by_model and not conversation.archived else snippets)
    elif summary.text and (lost or cited or goes(summary.text, made_of_it=True)):
        summary = replace(summary, text="")
    return title, summary


def sweep_origins(ledger: Ledger, sweep: Sweep, target: DeletionTarget) -> list[Fact]:
    """Takes what a conversation loses out of the facts' origins. Returns the facts that go with it.

    Those are the guesses that only stood for the lost words, such as an interest in a sensitive topic. A fact of
    the target goes later, and until then no longer cites the messages that have been dealt with.
    """
    conversation = sweep.conversation
    lost = {message.id for message in sweep.messages}
    left = {message.id: message.text for turn in sweep.turns.values() for message in turn.messages}
    doomed = target.fact_ids
    gone = []
    for fact in list(ledger.facts.values()):
        if fact.scope != conversation.scope:
            continue
        cited = [o for o in fact.origins if o.conversation_id == conversation.id and o.message_id in lost]
        if not cited:
            continue
        if fact.id in doomed:
            origins = tuple(Origin(o.conversation_id) if o in cited else o for o in fact.origins)
            ledger.put(replace(fact, origins=origins))
            continue
        rests_on_it = privacy.is_interest(fact.text) and len(cited) == len(fact.origins)
        if rests_on_it and fact.id not in target.selection.unticked and not _still_private(cited, left):
            ledger.remove(fact.id)
            gone.append(fact)
            continue
        origins = tuple(_requoted(o, left.get(o.message_id or "", "")) if o in cited else o for o in fact.origins)
        ledger.put(replace(fact, origins=origins))
    return gone


def _still_private(cited: Sequence[Origin], left: Mapping[str, str]) -> bool:
    texts = [left.get(origin.message_id or "", "") for origin in cited]
    return any(privacy.screen_passage(text, allow_sensitive=False) != text for text in texts if text)


def _requoted(origin: Origin, text: str) -> Origin:
    """A quote stays only if its message still holds it."""
    stands = origin.quote and " ".join(fold(origin.quote).split()) in " ".join(fold(text).split())
    return origin if stands else replace(origin, quote=None)


def withdraw_conversation(ledger: Ledger, conversation: Conversation) -> list[Fact]:
    """For one that goes whole. Returns the guesses that rested on it alone, which go too."""
    orphans = ledger.withdraw(conversation.scope, conversation.id)
    guesses = [fact for fact in orphans if fact.source == "inferred"]
    for fact in guesses:
        ledger.remove(fact.id)
    return guesses


def sweep_facts(target: DeletionTarget, ledger: Ledger) -> list[Fact]:
    """Removes the target's facts, and the guesses that state one of them in more words.

    All other facts stay, and lose only the quotes that hold it.
    """
    named = target.fact_ids
    candidates = [fact for fact in ledger.facts.values() if fact.id not in target.selection.unticked]
    gone = [
        fact
        for fact in candidates
        if fact.id in named or (fact.source == "inferred" and target.is_in(fact.text, fact.scope))
    ]
    for fact in gone:
        ledger.remove(fact.id)
    shared = {(o.conversation_id, o.message_id, o.quote) for fact in gone for o in fact.origins if o.quote}

    def cleaned(origin: Origin, scope: str) -> Origin:
        is_shared = (origin.conversation_id, origin.message_id, origin.quote) in shared
        holds_it = origin.quote and (is_shared or target.is_in(origin.quote, scope))
        return replace(origin, quote=None) if holds_it else origin

    for fact in list(ledger.facts.values()):
        origins = tuple(cleaned(origin, fact.scope) for origin in fact.origins)
        if origins != fact.origins and fact.id not in target.selection.unticked:
            ledger.put(replace(fact, origins=origins))
    return gone


def sweep_insight(insight: Insight, sweep: Sweep) -> Insight | None:
    """The insight without the sources that the conversation loses. None if it goes.

    It goes if too few conversations are left to bear it out.
    """
    conversation = sweep.conversation
    lost = {message.id for message in sweep.messages}
    sources = tuple(
        source
        for source in insight.sources
        if (insight.scope, source.conversation_id) != (conversation.scope, conversation.id)
        or not (sweep.whole or source.message_id in lost)
    )
    if sources == insight.sources:
        return insight
    if len({source.conversation_id for source in sources}) < _FEWEST_CONVERSATIONS:
        return None
    return replace(insight, sources=sources)


def removed_terms(sweep: Sweep) -> set[str]:
    """The terms of the user's words that go."""
    left = {message.id: message.text for turn in sweep.turns.values() for message in cuts.all_messages(turn)}
    found: set[str] = set()
    for message in sweep.messages:
        if message.role == "user":
            found |= keywords.content_terms(message.text) - keywords.content_terms(left.get(message.id, ""))
    return found
