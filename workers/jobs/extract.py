"""Facts from a user's messages: asked for, or said in passing."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prompt_layers.config import Config
from prompt_layers.errors import FactRefused
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Ledger
from prompt_layers.language import intent, privacy
from prompt_layers.operations.facts.revising import UserFacts
from prompt_layers.operations.facts.saving import save_fact
from prompt_layers.records import Conversation, Message, Origin, Switches, Turn
from workers.jobs.edits import Survivors
from workers.jobs.reading import ReadMessage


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
                is_change=statement.is_change,
            )
            if statement.is_sensitive and not switches.allow_sensitive and not privacy.needs_consent(statement.text):
                # The word lists, which would reduce it to an interest in its topic, have missed it.
                interest = statement.topic and privacy.interest_in(statement.topic, statement.text)
                origin = replace(new.origin, quote=None)
                new = replace(new, text=interest or "", origin=origin, subject="hobbies", sensitive=False)
            facts.append(new)
    return facts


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


def _leaves_interest(text: str, switches: Switches) -> bool:
    screened = privacy.screen_fact(text, allow_sensitive=switches.allow_sensitive)
    return not isinstance(screened, privacy.Refused) and screened.text != text and privacy.is_interest(screened.text)
