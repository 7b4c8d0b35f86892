"""Another product's saved memories, made facts."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused
from prompt_layers.facts import conflicts, targets
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.language.words import sentences
from prompt_layers.operations.facts.listing import read_ledger
from prompt_layers.operations.facts.saving import import_fact
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.records import Conversation, Fact, Origin
from workers.importers.history import SavedMemory
from workers.importers.report import Tally

_THING = "saved memory"
_MOST = 5 * limits.ACTIVE_FACTS


@dataclass(frozen=True, slots=True)
class _Pending:
    fact: NewFact
    at: float
    forgets: bool


class Memories:
    """They wait for the end of the export, which lists the newest first: a "forget" comes before what it undid."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._pending: dict[tuple[str, str, bool], _Pending] = {}

    def note(self, memory: SavedMemory, scope: str, conversation: Conversation | None = None) -> None:
        origin = Origin(conversation.id, memory.message_id) if conversation else Origin()
        at = memory.saved_at or (conversation.created_at if conversation else 0)
        for text in _pieces(memory.text):
            known = self._pending.get((scope, text, memory.forgets))
            if known is None and len(self._pending) >= _MOST:
                self._tally.skip(_THING, f"past the limit of {_MOST:,} in one import")
            elif known is None or known.at < at:
                fact = NewFact(text, memory.source, scope, origin, at, memory.kind)
                self._pending[scope, text, memory.forgets] = _Pending(fact, at, memory.forgets)

    async def save(self, context: MemoryContext, caller: Caller, guard: ImportGuard) -> None:
        for scope in sorted({scope for scope, _, _ in self._pending}):
            await self._save_scope(context, replace(caller, scope=scope), guard)

    async def _save_scope(self, context: MemoryContext, caller: Caller, guard: ImportGuard) -> None:
        known = set((await read_ledger(context, caller)).facts)
        for fact in await asyncio.to_thread(self._standing, caller.scope):
            try:
                result = await import_fact(context, guard, fact)
            except FactRefused as refusal:
                reason = str(refusal).removeprefix("Not saved: ").rstrip(".")
                self._tally.skip(_THING, reason[:1].lower() + reason[1:])
                continue
            if isinstance(result, Refuse):
                retired = result.reason == "retired"
                self._tally.skip(
                    _THING, "retired here since" if retired else "contradicted by a newer or more trusted fact"
                )
                continue
            if result.fact.status(context.clock()) == "expired":
                self._tally.skip(_THING, "expired since")
            elif result.fact.id not in known:
                self._tally.facts += 1
            known.add(result.fact.id)

    def _standing(self, scope: str) -> list[NewFact]:
        """Oldest first, without those that were forgotten again."""
        pending = [each for each in self._pending.values() if each.fact.scope == scope]
        standing: dict[str, NewFact] = {}
        keys = {each.fact.text: conflicts.derive_key(each.fact.text) for each in pending}
        for each in sorted(pending, key=lambda each: (each.at, not each.forgets)):
            if not each.forgets:
                standing[each.fact.text] = each.fact
                continue
            for fact in _named_by(each.fact.text, [Fact(text, text, key=keys[text]) for text in standing]):
                del standing[fact.id]
                self._tally.skip(_THING, "forgotten in a later conversation")
        return list(standing.values())


def _named_by(text: str, memories: Sequence[Fact]) -> list[Fact]:
    """What a "forget" takes: the one memory that it names whole, or else those about its statement or topic."""
    named = targets.named_whole(text, memories)
    return [named] if named else targets.facts_about(text, memories)


def _pieces(text: str) -> Iterator[str]:
    """A long memory is cut between its sentences."""
    piece = ""
    for sentence in sentences(text[: 20 * limits.FACT_CHARS]):
        if piece and len(piece) + len(sentence) >= limits.FACT_CHARS:
            yield piece
            piece = ""
        piece = f"{piece} {sentence}".lstrip()
    if piece:
        yield piece
