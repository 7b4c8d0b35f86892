"""Adding a posted, imported or merged history to a conversation.

Each attempt writes only what the store lacks. So after a failure, doing the same again finishes the job.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden
from prompt_layers.facts import cuts
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import HALF, MARK, Fingerprinter
from prompt_layers.language import privacy
from prompt_layers.matching.overlap import MarkedTurn, Overlap, exchange_of, find_overlap
from prompt_layers.operations.conversations.ingesting import Piece, ingest_turns, size_of
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Conversation, Summary, Turn
from prompt_layers.store.change import MOST_TURNS, Change
from prompt_layers.store.keys import digest

DELETED = "deleted or forgotten here earlier"
OUTDATED = "older than the stored version of the conversation"
FORGOTTEN = "forgotten within the conversation itself"

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class History:
    conversation: Conversation
    """Its `archived` and `progress` count among `turns`."""
    turns: Sequence[MarkedTurn]
    source: Literal["post", "export", "merge"]
    has_start_time: bool = True
    """False if `conversation.created_at` is only the time of posting."""


@dataclass(frozen=True, slots=True)
class Stored:
    conversation: Conversation
    status: Literal["created", "updated", "unchanged", "deleted"]
    """"deleted": it was deleted earlier, and stays so."""
    added: int = 0
    """Messages."""
    replaced: int = 0
    """Stored replies that gave way to a newer reply to the same message."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Incoming messages that were not stored, or not whole, by reason."""


def require_chat_history(account: Account) -> None:
    if not account.switches.chat_history:
        raise Forbidden("Chat history is switched off for this user, so no conversation is kept.")


async def add_history(context: MemoryContext, guard: ImportGuard, history: History) -> Stored:
    return await retrying(_Writer(context, guard, history).attempt)


class _Writer:
    def __init__(self, context: MemoryContext, guard: ImportGuard, history: History) -> None:
        self._guard = guard
        self._user = guard.user
        self._history = history
        self._given = history.conversation
        self._fingerprinter = Fingerprinter(context.store.secret)
        self._is_large = sum(size_of(each.turn) for each in history.turns) > THREAD_CHARS
        # These outlast an attempt that another change interrupts.
        self._status: Literal["created", "updated", "unchanged"] = "unchanged"
        self._was_stored = False
        self._added = 0
        self._replaced = 0

    async def attempt(self) -> Stored:
        account = await self._guard.account()
        if self._history.source == "post":
            require_chat_history(account)
        known = await self._user.conversation(self._given.ref)
        deleted_at = await self._deleted_at(account)
        if self._stays_deleted(known, deleted_at):
            return Stored(known or self._given, "deleted")
        self._was_stored = known is not None

        stored = await self._stored_turns(known) if known else []
        overlap = await self._overlap(known, stored)
        positions = overlap.missing if overlap.last is None else [overlap.last, *overlap.missing]
        given = [self._history.turns[at] for at in positions]
        turns = await self._without_deleted(account, given, deleted_at, is_new=known is None)
        skipped = +Counter(
            {
                OUTDATED: sum(len(self._history.turns[at].turn.messages) for at in overlap.outdated),
                DELETED: sum(_lost(each.turn, left.turn) for each, left in zip(given, turns, strict=True)),
            }
        )
        if self._history.source == "post":
            skipped += Counter({FORGOTTEN: sum(bool(m.cuts) for each in given for m in cuts.all_messages(each.turn))})
        start = len(stored)
        if overlap.last is not None:
            if turns[0] == given[0]:
                start -= 1
            else:
                # What is left of the incoming turn must not take the stored one's place.
                turns = turns[1:]

        has_text = any(each.turn.messages for each in turns)
        is_textless_copy = self._history.source != "post" and bool(turns) and not skipped[DELETED]
        if not (has_text or is_textless_copy or (known is None and self._given.archived)):
            if known is None:
                return Stored(self._given, "deleted")
            return Stored(known, self._status, self._added, self._replaced, skipped)

        kept = [each.turn for each in stored[:start]]
        turns = _with_unique_ids(self._given.ref, kept, turns)
        replaced = stored[-1].turn if start < len(stored) else Turn(())
        conversation = await self._write(account, known, start, turns, overlap, replaced, is_whole=not skipped)
        return Stored(conversation, self._status, self._added, self._replaced, skipped)

    async def _compute(self, work: Callable[[], T], *, large: bool = False) -> T:
        return await asyncio.to_thread(work) if large or self._is_large else work()

    async def _deleted_at(self, account: Account) -> float | None:
        ref = self._given.ref
        return (await self._user.buried([ref], self._given.scope)).get(ref) if account.generation else None

    def _stays_deleted(self, known: Conversation | None, deleted_at: float | None) -> bool:
        if known is None and self._was_stored:
            return True
        if deleted_at is None:
            return False
        is_older_copy = self._history.source != "post" and self._given.updated_at <= deleted_at
        return deleted_at >= self._guard.started_at or (known is None and is_older_copy)

    async def _stored_turns(self, known: Conversation) -> list[MarkedTurn]:
        marks = await self._user.marks(known.ref)
        turns = await self._user.turns(known.ref, 0, known.turns)
        return [MarkedTurn(turn, marks[at * MARK : (at + 1) * MARK]) for at, turn in enumerate(turns)]

    async def _overlap(self, known: Conversation | None, stored: Sequence[MarkedTurn]) -> Overlap:
        incoming = self._history.turns
        if known is None:
            return Overlap(missing=list(range(len(incoming))))
        is_merge = self._history.source == "merge"
        overlap = await self._compute(
            lambda: find_overlap(self._fingerprinter, known, stored, incoming, keep_older=is_merge),
            large=sum(size_of(each.turn) for each in stored) > THREAD_CHARS,
        )
        if self._history.source == "export":
            # An empty turn in an export only stands for archived ones.
            overlap.missing = [at for at in overlap.missing if cuts.all_messages(incoming[at].turn)]
        return overlap

    async def _without_deleted(
        self, account: Account, turns: Sequence[MarkedTurn], deleted_at: float | None, *, is_new: bool
    ) -> list[MarkedTurn]:
        """A deleted turn keeps its place, so that the same history lines up when it comes again."""
        if not account.generation or not turns:
            return list(turns)
        scope = self._given.scope
        tombstones = Tombstones.in_scope(self._fingerprinter, account.tombstones, scope)
        # The turns of another user are no copies of the ones that were deleted here, even with the same words.
        own = [] if self._history.source == "merge" else turns
        burial_hashes = await self._compute(lambda: {each.mark: self._burial_hashes(each) for each in own})
        buried = await self._user.buried([name for names in burial_hashes.values() for name in names], scope)
        # A deleted turn is not buried while another conversation holds it too.
        shared = await self._held_elsewhere(own) if deleted_at is not None and is_new else set()
        began = self._given.created_at if self._history.has_start_time else None

        def clean(each: MarkedTurn) -> MarkedTurn:
            said_at = min((message.created_at for message in each.turn.messages), default=0)
            given_at = began if each.said_at is None else said_at
            buried_at = max((buried.get(name, -1) for name in burial_hashes.get(each.mark, ())), default=-1)
            is_gone = buried_at >= (given_at or 0)
            if deleted_at is not None:
                was_in_it = each.said_at is None and (buried_at >= 0 or each.mark in shared)
                is_gone = is_gone or was_in_it or (given_at is not None and given_at <= deleted_at)
            if is_gone and each.turn.messages and self._history.source != "merge":
                return replace(each, turn=Turn(()))
            return replace(each, turn=tombstones.after(said_at).clean_history(each.turn))

        return await self._compute(lambda: list(map(clean, turns)), large=bool(tombstones.items))

    def _burial_hashes(self, each: MarkedTurn) -> list[str]:
        return self._fingerprinter.burial_hashes(each.mark, exchange_of(each.turn).said or "")

    async def _held_elsewhere(self, turns: Sequence[MarkedTurn]) -> set[str]:
        found: set[str] = set()
        for start in range(0, len(turns), MOST_TURNS):
            marks = [each.mark for each in turns[start : start + MOST_TURNS]]
            held = await self._user.held(self._given.scope, [mark[HALF:] for mark in marks])
            found.update(mark for mark, is_held in zip(marks, held, strict=True) if is_held)
        return found

    async def _write(
        self,
        account: Account,
        known: Conversation | None,
        position: int,
        turns: Sequence[MarkedTurn],
        overlap: Overlap,
        replaced: Turn,
        *,
        is_whole: bool,
    ) -> Conversation:
        given = self._given
        tombstones = Tombstones.in_scope(self._fingerprinter, account.tombstones, given.scope).after(given.created_at)
        title = None if given.title and tombstones.found_in(given.title) else given.title
        blank = Conversation(given.ref, given.id, given.scope, given.created_at, given.updated_at, named=given.named)
        conversation = replace(known or blank, title=title or (known or blank).title, live_from=None)
        copies_derived = self._history.source != "post" and overlap.in_step
        summary = given.summary and _summary_without_deleted(given.summary, tombstones)
        if not is_whole or summary != given.summary:
            # The workers summarise what is left. Of archived turns, the summary is all there is.
            summary = Summary("", summary.snippets) if summary and given.archived else None
        plain = [self._with_flags(each.turn, account) for each in turns]

        async def commit(piece: Piece) -> None:
            if self._history.source != "post" and holds_sensitive([title or ""]):
                piece.change.note_sensitive()
            if copies_derived:
                # The guards are those of the conversation as it was read.
                read = replace(piece.before, updated_at=piece.after.updated_at)
                self._copy_derived(piece.change, read, piece.after.turns, summary, is_last=piece.is_last)
            await self._guard.commit(piece.change)

            if self._status == "unchanged":
                self._status = "updated" if known else "created"
            self._was_stored = True
            gone = replaced if piece.after.turns - len(piece.turns) == position else Turn(())
            lost = len(exchange_of(gone).replies) if overlap.replaces_reply else 0
            self._replaced += lost
            self._added += max(sum(len(turn.messages) for turn in piece.turns) - len(gone.messages) + lost, 0)

        marks = "".join(each.mark for each in turns)
        archived = given.archived if copies_derived else 0
        return await ingest_turns(self._user, account, conversation, position, plain, marks, commit, archived)

    def _with_flags(self, turn: Turn, account: Account) -> Turn:
        if self._history.source != "post":
            return turn
        return replace(turn, teaches=account.switches.saved_memory, infers=account.switches.infer)

    def _copy_derived(
        self, change: Change, conversation: Conversation, stop: int, summary: Summary | None, *, is_last: bool
    ) -> None:
        """What the workers had read is not read again, which would rewrite summaries and repeat guesses."""
        given = self._given
        summarised = given.progress.summarised if summary == given.summary else 0
        counts = (summarised, given.progress.extracted, given.progress.modelled, given.progress.analysed)
        summarised, extracted, modelled, analysed = (min(max(count, given.archived), stop) for count in counts)
        # Unequal edits make the workers clear away what came from replaced messages.
        edits = conversation.edits - (is_last and given.progress.edits != given.edits)
        progress = replace(given.progress, summarised=summarised, extracted=extracted, modelled=modelled)
        change.set_progress(conversation, replace(progress, analysed=analysed, model_failures=0, edits=edits))
        if is_last and summary:
            change.set_summary(conversation, summary)
            if holds_sensitive([summary.title, summary.text, *(each.text for each in summary.snippets)]):
                change.note_sensitive()


def holds_sensitive(texts: Sequence[str]) -> bool:
    return any(text and privacy.screen_passage(text, allow_sensitive=False) != text for text in texts)


def _summary_without_deleted(summary: Summary, tombstones: Tombstones) -> Summary:
    snippets = tuple(each for each in summary.snippets if not tombstones.after(each.said_at).found_in(each.text))
    title = "" if tombstones.found_in(summary.title) else summary.title
    text = "" if tombstones.echoed_in(summary.text, "user") else summary.text
    return replace(summary, title=title, snippets=snippets, text=text)


def _lost(given: Turn, left: Turn) -> int:
    return 0 if left is given else sum(message not in left.messages for message in given.messages)


def _with_unique_ids(ref: str, stored: Sequence[Turn], turns: Sequence[MarkedTurn]) -> list[MarkedTurn]:
    """A second version of a message gets an id of its own, so that what cites the first stays true."""
    taken = {message.id for turn in stored for message in cuts.all_messages(turn)}
    found = []
    for position, each in enumerate(turns, len(stored)):
        messages = tuple(
            replace(message, id="msg_" + digest(12, ref, str(position), message.id)) if message.id in taken else message
            for message in each.turn.messages
        )
        found.append(replace(each, turn=replace(each.turn, messages=messages)))
    return found
