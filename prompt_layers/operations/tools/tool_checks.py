"""Tracing the chat model's edits to the user's words. A refusal raises `Invalid`, which tells the model why."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from prompt_layers.errors import Invalid
from prompt_layers.facts import conflicts, provenance
from prompt_layers.facts.provenance import Exchange, Quote, Refusal
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.language import intent, loading
from prompt_layers.limits import MESSAGE_CHARS
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.records import Account, Fact

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

_EXCHANGES = 200
_UNREAD = 4
"""So many of the latest messages may have begun a role play that the workers have not seen yet."""
_WRAPPER_CHARS = 40
_NOT_OWN = "quote must be the user's own words, copied exactly from one of their messages in this chat"
_REASONS: dict[Refusal, str] = {
    "question": "quote only asks a question",
    "figures": "text has an address, a link or a figure that was not given in this chat",
    "names": "text has a name that was not given in this chat",
    "unrelated": "quote is not about that",
    "unsupported": "the user's own words do not say that",
}


async def check_text(
    turn: OpenTurn, account: Account, text: str, quote: str, shown: Sequence[Fact], old: Fact | None = None
) -> bool:
    """For a new fact, or one in the place of `old`. Returns whether it is sensitive."""
    analyzer = await loading.analyzer_at_hand()
    exchanges = await _exchanges(turn)
    tombstones = Tombstones.in_scope(turn.given.fingerprinter, account.tombstones, turn.given.caller.scope)

    def check() -> bool:
        evidence = exchanges
        if tombstones.covers_fact(text) or tombstones.found_in(quote):
            # A client resends what was deleted. Only the latest message can state it anew.
            evidence = [replace(exchanges[-1], has_foreign=True)]
        found = _quote(turn, quote, evidence, analyzer)
        known = [fact.text for fact in shown]
        replaced = [old.text] if old else []
        if refusal := provenance.check_text(text, found, evidence, analyzer, shown=known, replaced=replaced):
            raise _refused(_REASONS[refusal])
        if old and not _same_key(old, text) and not provenance.concerns(old.text, found, analyzer, text):
            raise _refused("quote is not about the fact that it would replace")
        return provenance.is_sensitive(text, found, analyzer)

    return await asyncio.to_thread(check)


async def check_ending(turn: OpenTurn, quote: str, fact: Fact) -> None:
    analyzer = await loading.analyzer_at_hand()
    exchanges = await _exchanges(turn)

    def check() -> None:
        found = _quote(turn, quote, exchanges, analyzer)
        if intent.sets_aside(exchanges[found.position].said):
            raise _refused("the user only sets that aside for this question")
        if refusal := provenance.check_ending(fact.text, found, analyzer):
            raise _refused(_REASONS[refusal])

    await asyncio.to_thread(check)


def _same_key(old: Fact, text: str) -> bool:
    return old.key is not None and old.key == conflicts.derive_key(text)


def _refused(reason: str) -> Invalid:
    return Invalid(f"Nothing was changed: {reason}. Do not claim otherwise.")


def _quote(turn: OpenTurn, quote: str, exchanges: Sequence[Exchange], analyzer: "Analyzer | None") -> Quote:
    found = provenance.find_quote(quote, exchanges, analyzer)
    if found is None:
        raise _refused(_NOT_OWN)
    role_from = turn.match.conversation.progress.role_from
    position = turn.position - len(exchanges) + found.position
    before = exchanges[: found.position][-_UNREAD:]
    began_lately = analyzer is not None and any(analyzer.analyze(each.said).begins_role for each in before)
    if began_lately or (role_from is not None and role_from < position):
        raise _refused("that was said in a role play")
    return found


async def _exchanges(turn: OpenTurn) -> list[Exchange]:
    """The conversation as the model has it, with the turns that only the upstream holds."""
    found = []
    if stop := turn.request.resumes_at:
        for stored in await turn.given.user.turns(turn.match.conversation.ref, max(stop - _EXCHANGES, 0), stop):
            found.append(Exchange.of(stored))
    for item in turn.request.items:
        if item.role == "user" and item.words is not None:
            has_attachment = item.extra_tokens > 0 or len(item.text) - len(item.words) > _WRAPPER_CHARS
            found.append(Exchange(item.words[:MESSAGE_CHARS], has_foreign=has_attachment))
        elif found and item.role == "assistant":
            found[-1] = replace(found[-1], reply=f"{found[-1].reply}\n{item.words or ''}"[-MESSAGE_CHARS:])
        elif found:
            found[-1] = replace(found[-1], has_foreign=True)
    return found[-_EXCHANGES:] or [Exchange("")]
