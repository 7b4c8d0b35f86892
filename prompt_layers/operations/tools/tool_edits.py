"""The changes that a model may ask for. It only proposes: `tool_checks.py` traces each to the user."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused, Forbidden, NotFound
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.language import intent, keywords, privacy, team_commands
from prompt_layers.language.words import fold
from prompt_layers.operations.facts import editing
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import draft_fact, save_fact
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.records import Fact, Offer, Origin


def pick(active: Sequence[Fact], fact_id: str | None, text: str | None) -> Fact:
    """By id, or else by words that name a single fact."""
    found = [fact for fact in active if fact.id == fact_id] if fact_id else keywords.aim(text or "", active)
    if len(found) != 1:
        raise NotFound("Nothing was changed: give the id of a saved fact, as the command view shows it.")
    if found[0].source == "system":
        raise Forbidden("Nothing was changed: that is a trusted record, which cannot be changed from a chat.")
    return found[0]


def _plain(text: str) -> str:
    return " ".join(fold(text).split()).strip(" .!?。\"'")


def was_obeyed(said: str, quote: str, *, or_forget: bool = False) -> bool:
    """The rules saw a "remember" there. Their verdict stands, and a paraphrase would only be saved beside it."""
    found = team_commands.detect(said)
    commands = (command for command in found if or_forget or isinstance(command, intent.Remember))
    return bool(_plain(quote)) and any(_plain(quote) in _plain(command.quote) for command in commands)


def as_command(text: str, quote: str) -> intent.Remember:
    standing = any(
        isinstance(command, intent.Remember) and command.kind == "instruction" for command in intent.detect(text)
    )
    return intent.Remember(text, "instruction" if standing else "fact", quote or text)


async def add(
    context: MemoryContext, caller: Caller, text: str, quote: str, turn: OpenTurn | None, *, sensitive: bool
) -> Notice:
    command = as_command(text, quote)
    origin = _origin(caller, turn)
    if turn and sensitive and not turn.switches.allow_sensitive and not privacy.needs_consent(text):
        # The word lists would let it through unasked.
        offer = Offer("remember", text, replace(origin, quote=command.quote), kind=command.kind)
        notice = Notice("offer_to_save", text, offer=offer)
    else:
        notice = await commands.remember(context, caller, command, origin, _timezone(turn))
    if turn and notice.offer:
        turn.add_offer(notice.offer)
    return notice


async def reword(
    context: MemoryContext, caller: Caller, old: Fact, text: str, quote: str, turn: OpenTurn | None, *, sensitive: bool
) -> Notice:
    def edit(facts: UserFacts) -> Notice:
        ledger = facts.ledger
        current = pick(ledger.active(), old.id, None)
        caller.require_change(current.scope)
        origin = Origin(key=caller.key_id)
        if facts.account.switches.chat_history:
            origin = replace(_origin(caller, turn), quote=quote or text)
        new = NewFact(
            text, "user", caller.scope, origin, kind=current.kind, timezone=_timezone(turn), sensitive=sensitive
        )
        if draft_fact(facts, new).fact.source != "user":
            raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
        result = save_fact(facts, new, replace=True)
        if isinstance(result, Refuse):
            return Notice("outranked", other=result.by.text)
        # What a scope learns stays in it, where it is seen first; the unscoped fact holds for all others.
        if result.fact.id != current.id and current.scope == caller.scope and current in ledger.active():
            ledger.supersede(current, result.fact)
        return Notice("saved", result.fact.text, current.id, result.note or "")

    try:
        return await revise(context, caller, edit, chat=True)
    except FactRefused as refusal:
        return Notice("refused", detail=str(refusal))


async def remove(context: MemoryContext, caller: Caller, fact: Fact) -> Notice:
    """It retires. Only the user's own "forget" deletes."""
    return Notice("retired", (await editing.retire_fact(context, caller, fact.id)).text)


def _origin(caller: Caller, turn: OpenTurn | None) -> Origin:
    return Origin(turn.conversation_id, turn.message.id) if turn else Origin(key=caller.key_id)


def _timezone(turn: OpenTurn | None) -> str | None:
    return turn.request.client.timezone if turn else None
