"""Confirming or rejecting many guesses in one write. An id that is no longer a guess is passed over."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Contradiction
from prompt_layers.facts.ledger import Ledger, with_origin
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import require_no_rival, saved_or_conflict
from prompt_layers.records import Fact, Origin


@dataclass(frozen=True, slots=True)
class Confirmation:
    confirmed: int
    held_back: list[tuple[Fact, Contradiction]]
    """Those that contradict another fact, and so stay guesses."""


async def confirm_guesses(context: MemoryContext, caller: Caller, fact_ids: Collection[str]) -> Confirmation:
    def edit(facts: UserFacts) -> Confirmation:
        ledger = facts.ledger
        guesses = _guesses(ledger, caller, fact_ids)
        held_back = []
        for guess in guesses:
            if ledger.facts[guess.id].status(ledger.now) != "active":
                continue  # One that was confirmed just now says the same.
            stated = with_origin(replace(guess, source="user", confirmed_at=ledger.now), Origin(key=caller.key_id))
            try:
                require_no_rival(ledger, stated)
                saved = saved_or_conflict(ledger.propose(stated, replace=True))
            except Contradiction as contradiction:
                held_back.append((guess, contradiction))
                continue
            if saved.id != guess.id:
                ledger.merge(guess, saved)
        return Confirmation(len(guesses) - len(held_back), held_back)

    return await revise(context, caller, edit, bulky=True)


async def reject_guesses(context: MemoryContext, caller: Caller, fact_ids: Collection[str]) -> int:
    """They are retired, so they can be restored, and are not guessed again from the same words."""

    def edit(facts: UserFacts) -> int:
        guesses = _guesses(facts.ledger, caller, fact_ids)
        for guess in guesses:
            facts.ledger.retire(guess)
        return len(guesses)

    return await revise(context, caller, edit, anew=False, bulky=True)


def _guesses(ledger: Ledger, caller: Caller, fact_ids: Collection[str]) -> list[Fact]:
    named = [fact for fact in ledger.active() if fact.id in fact_ids]
    return [fact for fact in named if fact.source == "inferred" and caller.may_change(fact.scope)]
