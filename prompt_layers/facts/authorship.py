"""Whose a team's fact is, and what one member's change may do to the facts of others."""

from collections.abc import Mapping
from dataclasses import replace

from prompt_layers.caller import Caller
from prompt_layers.errors import Contradiction
from prompt_layers.facts.ledger import Ledger
from prompt_layers.records import Fact


def settle_authors(ledger: Ledger, stored: Mapping[str, Fact], caller: Caller) -> None:
    """Raises `FactConflict` if the ledger changes an active fact over which the caller has no say.

    A repeat by someone else renews a fact, and adds no origin: so a fact holds no quote but its author's.
    """
    for fact in ledger.changed:
        before = stored.get(fact.id)
        if before is None or fact.author == caller.member:
            continue
        if replace(fact, origins=before.origins, confirmed_at=before.confirmed_at) == before:
            ledger.put(replace(fact, origins=before.origins))
        elif before.status(ledger.now) == "active" and not caller.has_say_over(before):
            message = f'It would change {before.id} ("{before.text}"), which only its author or the app\'s key may.'
            raise Contradiction(message, [before.text], "author")
        elif len(fact.origins) > len(before.origins):
            ledger.put(replace(fact, origins=before.origins))
