"""Facts from a user's messages: asked for, said in passing, or proposed by a model."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prompt_layers.config import Config
from prompt_layers.errors import FactRefused
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Ledger
from prompt_layers.language import infer, intent, keywords, privacy, words
from prompt_layers.operations.facts.revising import UserFacts
from prompt_layers.operations.facts.saving import save_fact
from prompt_layers.records import Conversation, Fact, Message, Origin, Switches, Turn
from workers.jobs.edits import Survivors
from workers.jobs.reading import ReadMessage

_PROPOSALS = 12


def may_infer(turn: Turn, switches: Switches) -> bool:
    return turn.teaches and turn.infers and switches.saved_memory and switches.infer


def asked_for(conversation: Conversation, turns: Sequence[Turn], switches: Switches) -> list[NewFact]:
    """The "remember"s that were not carried out when they were said, as in an imported history."""
    facts = []
    for turn, message in _said(turns):
        if turn.obeyed or not (turn.teaches and switches.saved_memory):
            continue
        for command in intent.detect(message.text):
            # Of a sensitive matter only a guess at an interest would be left.
            if isinstance(command, intent.Remember) and (
                may_infer(turn, switches) or not _leaves_interest(command.text, switches)
            ):
                origin = Origin(conversation.id, message.id, command.quote)
                facts.append(
                    NewFact(
                        command.text,
                        "user",
                        conversation.scope,
                        origin,
                        message.created_at,
                        command.kind,
                        timezone=turn.timezone,
                    )
                )
    return facts


def guessed(conversation: Conversation, read: Sequence[ReadMessage], switches: Switches) -> list[NewFact]:
    facts = []
    for each in read:
        if each.in_role or not may_infer(each.turn, switches):
            continue
        for statement in each.analysis.statements:
            new = NewFact(
                statement.text,
                "inferred",
                conversation.scope,
                Origin(conversation.id, each.message.id, statement.quote),
                each.message.created_at,
                statement.kind,
                timezone=each.turn.timezone,
                subject=statement.subject,
                sensitive=statement.is_sensitive,
            )
            facts.append(new)
    return facts


def by_model(conversation: Conversation, turns: Sequence[Turn], proposed: object, switches: Switches) -> list[NewFact]:
    """The proposals whose quote stands in the user's own words, and bears them out."""
    facts = []
    said = [(turn, message) for turn, message in _said(turns) if may_infer(turn, switches)]
    for each in proposed[:_PROPOSALS] if isinstance(proposed, list) else ():
        text, quote = (each.get("text"), each.get("quote")) if isinstance(each, dict) else (None, None)
        if not isinstance(text, str) or not isinstance(quote, str):
            continue
        # Templates print stored text with this stand-in for "<".
        text, quote = text.replace("‹", "<"), quote.replace("‹", "<")
        for turn, message in reversed(said):
            if infer.supports(message.text, quote, text) and _is_statement(message.text, quote, switches):
                origin = Origin(conversation.id, message.id, quote)
                facts.append(
                    NewFact(
                        text, "inferred", conversation.scope, origin, message.created_at, "fact", timezone=turn.timezone
                    )
                )
                break
    return facts


def unknown(ledger: Ledger, facts: Sequence[NewFact]) -> list[NewFact]:
    """Without those that only reword what the rules took from the same message."""

    def repeats(new: NewFact, known: Fact) -> bool:
        mine, theirs = keywords.content_terms(new.text), keywords.content_terms(known.text)
        places = {(origin.conversation_id, origin.message_id) for origin in known.origins}
        same_message = (new.origin.conversation_id, new.origin.message_id) in places
        return same_message and len(mine & theirs) >= 0.6 * min(len(mine), len(theirs))

    return [new for new in facts if not any(repeats(new, known) for known in ledger.facts.values())]


def save_all(facts: UserFacts, found: Sequence[NewFact], config: Config) -> None:
    """Leaves out those that are refused."""
    for new in found:
        with contextlib.suppress(FactRefused):
            save_fact(facts, new, replace=config.on_conflict == "replace")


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
    if quote.endswith(("?", "？")) or any(each.endswith(("?", "？")) and len(each) <= len(quote) + 2 for each in whole):
        return False
    return all(privacy.screen_passage(each, allow_sensitive=switches.allow_sensitive) for each in whole)


def _leaves_interest(text: str, switches: Switches) -> bool:
    screened = privacy.screen_fact(text, allow_sensitive=switches.allow_sensitive)
    return not isinstance(screened, privacy.Refused) and screened.text != text and privacy.is_interest(screened.text)
