"""Writing Memstrata's own export. restoring.py reads it."""

from collections.abc import AsyncIterator, Iterator, Sequence

import msgspec

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.facts import cuts
from prompt_layers.fingerprints import MARK, Fingerprinter
from prompt_layers.operations.account.export_format import (
    VERSION,
    ExportedConversation,
    ExportedFact,
    ExportedInsight,
    ExportedMessage,
    ExportedProfile,
    ExportedProgress,
    ExportedSnippet,
    ExportedSummary,
    converted,
    to_datetime,
)
from prompt_layers.operations.teams.members import teams_of
from prompt_layers.records import Conversation, Owner, Turn

_CONVERSATIONS_A_TRIP = 200


async def export_user(context: MemoryContext, caller: Caller) -> AsyncIterator[bytes]:
    """One JSON object, in pieces. Errors of access and of the store come before the first."""
    caller.require_whole_user("export")
    user = context.store.user(caller.owner)
    account = await user.account()
    facts = [converted(fact, ExportedFact) for fact in await user.facts()]
    profile = ExportedProfile(
        "memstrata",
        VERSION,
        caller.owner.app,
        caller.owner.user,
        account.name,
        account.email,
        None if account.created_at is None else to_datetime(account.created_at),
        account.switches,
        sorted(facts, key=lambda each: (each.created_at, each.id)),
        [converted(insight, ExportedInsight) for insight in sorted(await user.insights(), key=lambda each: each.id)],
        sorted(await user.dismissed(), key=lambda each: (each.conversation_id, each.message_id)),
        await _given_to_teams(context, caller.owner),
    )
    conversations = sorted(await user.all_conversations(), key=lambda each: (to_datetime(each.created_at), each.ref))
    await context.store.ready()
    fingerprinter = Fingerprinter(context.store.secret)
    yield msgspec.json.encode(profile)[:-1] + b',"conversations":['
    separator = b"\n"
    for start in range(0, len(conversations), _CONVERSATIONS_A_TRIP):
        batch = conversations[start : start + _CONVERSATIONS_A_TRIP]
        marks = await user.marks_of([each.ref for each in batch])
        async for conversation, turns, _ in user.contents(batch):
            yield separator + msgspec.json.encode(
                _conversation(fingerprinter, conversation, turns, marks[conversation.ref])
            )
            separator = b",\n"
    yield b"\n]}\n"


async def _given_to_teams(context: MemoryContext, user: Owner) -> dict[str, list[ExportedFact]]:
    found = {}
    for team in await teams_of(context, user):
        facts = await context.store.user(Owner(user.app, team, is_team=True)).facts()
        found[team] = [converted(fact, ExportedFact) for fact in facts if fact.author == user.user]
    return found


def _conversation(
    fingerprinter: Fingerprinter, conversation: Conversation, turns: Sequence[Turn], marks: str
) -> ExportedConversation:
    messages: list[ExportedMessage] = []
    for at, turn in enumerate(turns):
        mark = marks[at * MARK : (at + 1) * MARK]
        messages += _messages(turn, is_open=mark == fingerprinter.opened(mark))
    summary = None
    if known := conversation.summary:
        snippets = [converted(each, ExportedSnippet) for each in known.snippets]
        summary = ExportedSummary(known.title, snippets, known.by_model, known.text)

    def exported_among(count: int) -> int:
        return sum(bool(turn.messages or turn.removed) for turn in turns[:count])

    done = conversation.progress
    progress = ExportedProgress(
        exported_among(done.summarised),
        exported_among(done.extracted),
        exported_among(done.modelled),
        edited=done.edits != conversation.edits,
        analysed=exported_among(done.analysed),
        role_from=None if done.role_from is None else exported_among(done.role_from),
        off_record_from=None if done.off_record_from is None else exported_among(done.off_record_from),
    )
    archived = conversation.archived > 0
    return converted(
        conversation, ExportedConversation, messages=messages, summary=summary, archived=archived, progress=progress
    )


def _messages(turn: Turn, *, is_open: bool) -> Iterator[ExportedMessage]:
    has_reply = any(each.role == "assistant" for each in turn.messages)
    for part, each in enumerate(cuts.all_messages(turn)):
        yield ExportedMessage(
            each.role,
            each.text,
            each.id,
            to_datetime(each.created_at),
            turn.teaches,
            turn.obeyed,
            turn.infers,
            turn.timezone,
            each.cuts,
            starts_turn=part == 0 and each.role == "assistant",
            open=part == 0 and is_open and has_reply,
        )
