"""Facts from a user's messages, by rule or as a model proposed them. Both pass the same ledger."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused
from prompt_layers.facts import conflicts
from prompt_layers.facts.ledger import Ledger, draft
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import infer, intent, keywords, privacy, words
from prompt_layers.records import Account, Conversation, Fact, FactKind, Message, Origin, Source, Switches, Turn
from prompt_layers.store.change import Change
from workers.jobs.edits import Survivors
from workers.summaries.sentences import weigh

_PROPOSALS = 12


def may_infer(turn: Turn, switches: Switches) -> bool:
    return turn.teaches and turn.infers and switches.saved_memory and switches.infer


def by_rule(conversation: Conversation, turns: Sequence[Turn], switches: Switches) -> list[Fact]:
    facts: list[Fact] = []
    for turn, message in _said(turns):
        if not (turn.teaches and switches.saved_memory):
            continue
        commands = intent.detect(message.text)
        stated: list[tuple[Source, str, FactKind, str]] = []
        if not turn.obeyed:
            stated += [("user", w.text, w.kind, w.quote) for w in commands if isinstance(w, intent.Remember)]
        if may_infer(turn, switches):
            # What was asked for outright has had its answer, and a refusal must not come back as a guess.
            passing = [each for each in infer.infer(message.text) if not _overlaps(each.quote, commands)]
            stated += [("inferred", each.text, each.kind, each.quote) for each in passing]
        for source, text, kind, quote in stated:
            drafted = _drafted(conversation, turn, message, switches, source, text, kind, quote)
            facts += [fact for fact in drafted if fact.source == "user" or may_infer(turn, switches)]
    return facts


def by_model(conversation: Conversation, turns: Sequence[Turn], proposed: object, switches: Switches) -> list[Fact]:
    """The proposals whose quote stands in the user's own words, and bears them out."""
    facts: list[Fact] = []
    said = [(turn, message) for turn, message in _said(turns) if may_infer(turn, switches)]
    for each in proposed[:_PROPOSALS] if isinstance(proposed, list) else ():
        text, quote = (each.get("text"), each.get("quote")) if isinstance(each, dict) else (None, None)
        if not isinstance(text, str) or not isinstance(quote, str):
            continue
        # Templates print stored text with this stand-in for "<".
        text, quote = text.replace("‹", "<"), quote.replace("‹", "<")
        for turn, message in reversed(said):
            if infer.supports(message.text, quote, text) and _is_statement(message.text, quote, switches):
                facts += _drafted(conversation, turn, message, switches, "inferred", text, "fact", quote)
                break
    return facts


def unknown(ledger: Ledger, facts: Sequence[Fact]) -> list[Fact]:
    """Without those that only reword what the rules took from the same message."""

    def repeats(new: Fact, known: Fact) -> bool:
        mine, theirs = keywords.content_terms(new.text), keywords.content_terms(known.text)
        places = {(origin.conversation_id, origin.message_id) for origin in known.origins}
        same_message = (new.origins[0].conversation_id, new.origins[0].message_id) in places
        return same_message and len(mine & theirs) >= 0.6 * min(len(mine), len(theirs))

    return [new for new in facts if not any(repeats(new, known) for known in ledger.facts.values())]


def file(ledger: Ledger, facts: Sequence[Fact], account: Account, context: MemoryContext) -> None:
    for fact in facts:
        tombstones = Tombstones.in_scope(Fingerprinter(context.store.secret), account.tombstones, fact.scope)
        if tombstones.after(fact.confirmed_at).where(lambda each: not each.with_conversation).covers_fact(fact.text):
            continue
        refuses = context.config.on_conflict == "refuse"
        if refuses and fact.source == "inferred" and _contradicts_stated(ledger, fact):
            # The stated fact stays, as this setting promises, and the newer word stands beside it.
            if not any(each.text == fact.text for each in ledger.active(fact.scope)):
                ledger.put(replace(fact, key=None))
            continue
        with contextlib.suppress(FactRefused):
            ledger.propose(fact, replace=fact.source == "inferred" or not refuses, keep_refused=True)


def _contradicts_stated(ledger: Ledger, guess: Fact) -> bool:
    rivals = conflicts.contradicted(guess, ledger.active(guess.scope))
    is_newer = all(each.confirmed_at <= guess.confirmed_at for each in rivals)
    return is_newer and {each.source for each in rivals} - {"inferred"} == {"user"}


def write(change: Change, ledger: Ledger, before: Sequence[Fact]) -> None:
    """A new guess can wait for the next conversation. Running ones are told only what was stated, or has ended."""

    def binding(facts: Iterable[Fact]) -> set[str]:
        return {fact.id for fact in facts if fact.source != "inferred" and fact.superseded_by is None}

    held = {fact.id for fact in before if fact.superseded_by is None}
    ended = held & (ledger.removed | {fact.id for fact in ledger.changed if fact.superseded_by})
    change.put_facts(ledger.changed, ledger.removed)
    if ended or binding(ledger.changed) - binding(before):
        change.invalidate_layers()


def drop_edited(ledger: Ledger, conversation: Conversation, survivors: Survivors) -> None:
    """A guess goes with the last message that bore it out, and what it had displaced holds again.

    What the user asked to have remembered stays: they were told that it was saved.
    """
    gone = {
        origin.message_id
        for fact in ledger.facts.values()
        # A "remember" is saved before its turn is, so a fact newer than the conversation is only early.
        if fact.scope == conversation.scope and fact.confirmed_at <= conversation.updated_at
        for origin in fact.origins
        if origin.conversation_id == conversation.id and origin.message_id
        if not survivors.hold(origin.message_id, fact.created_at)
    }
    for orphan in ledger.withdraw(conversation.scope, conversation.id, gone):
        if orphan.source != "inferred":
            continue
        displaced = [fact for fact in ledger.facts.values() if fact.superseded_by == orphan.id]
        ledger.remove(orphan.id)
        for earlier in () if orphan.superseded_by else displaced:
            ledger.propose(replace(earlier, superseded_by=None, superseded_at=None), replace=True)


def _said(turns: Sequence[Turn]) -> Iterator[tuple[Turn, Message]]:
    return ((turn, message) for turn in turns for message in turn.messages if message.role == "user")


def _overlaps(quote: str, commands: Sequence[intent.Command]) -> bool:
    return any(words.fold(quote) in words.fold(command.quote) or command.quote in quote for command in commands)


def _is_statement(message: str, quote: str, switches: Switches) -> bool:
    """A weak model copies questions and orders as facts, and a quote can leave out what makes a sentence private."""
    cited = [words.fold(" ".join(part.split())).strip(".!? ") for part in words.sentences(quote)]
    whole = [each for each in words.sentences(message) if any(c in words.fold(" ".join(each.split())) for c in cited)]
    if not whole or _overlaps(quote, intent.detect(message)):
        return False
    if weigh(quote).asks or any(weigh(each).asks and len(each) <= len(quote) + 2 for each in whole):
        return False
    return all(privacy.screen_passage(each, allow_sensitive=switches.allow_sensitive) for each in whole)


def _drafted(
    conversation: Conversation,
    turn: Turn,
    message: Message,
    switches: Switches,
    source: Source,
    text: str,
    kind: FactKind,
    quote: str,
) -> list[Fact]:
    """The fact, unless the privacy rules turn it down."""
    try:
        made = draft(
            text,
            source=source,
            scope=conversation.scope,
            origin=Origin(conversation.id, message.id, quote),
            said_at=message.created_at,
            allow_sensitive=switches.allow_sensitive,
            kind=kind,
            timezone=turn.timezone,
        )
    except FactRefused:
        return []
    return [made.fact]
