"""What memory gave the model for a stored reply.

Debug records and frozen layers hold only ids. The text is read from the store, so nothing deleted can show.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prompt_layers.caller import Caller
from prompt_layers.chat import Lookup
from prompt_layers.context import MemoryContext
from prompt_layers.debug_record import DebugRecord
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.teams.shared_facts import shared_facts
from prompt_layers.prompt.freeze import Frozen
from prompt_layers.prompt.layer import SharedFact
from prompt_layers.prompt.templating import as_data
from prompt_layers.records import Conversation, Fact, Insight, Message
from prompt_layers.search import passages
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.turn_state import read_debug_records, read_layers
from prompt_layers.store.user import UserStore, Window

_COMPARED_CHARS = 120
"""A long sentence is shortened in the layer, so only its start is looked for."""
_LOCATED_CHARS = 12
"""Short sentences are joined with a space, which the message may not have."""
_NO_LAYERS = Frozen(None, (), (), None)


@dataclass(frozen=True, slots=True)
class Passage:
    conversation: Conversation
    message: Message
    text: str
    offset: int
    """Where `text` starts in the message."""


@dataclass(frozen=True, slots=True)
class Titled:
    conversation: Conversation
    title: str | None


@dataclass(frozen=True, slots=True)
class ReplySources:
    request_id: str
    facts: Sequence[Fact]
    """As they are now: one may have been retired since."""
    team_facts: Sequence[SharedFact]
    insights: Sequence[Insight]
    passages: Sequence[Passage]
    conversations: Sequence[Titled]
    """Those of which it was given a title or a summary."""


async def records_by_reply(
    context: MemoryContext, caller: Caller, conversation: Conversation
) -> dict[str, DebugRecord]:
    """The debug records of the conversation that the caller may see, by the id of their reply."""
    if not caller.may_change(conversation.scope):
        return {}
    records = await read_debug_records(context.store.user(caller.owner))
    own = [each for each in records if (each.scope, each.conversation_id) == (conversation.scope, conversation.id)]
    return {each.reply_id: each for each in reversed(own) if each.reply_id}


async def sources_of(context: MemoryContext, caller: Caller, records: Sequence[DebugRecord]) -> list[ReplySources]:
    """One for each record. They must be of one scope, which the caller may see."""
    if not records:
        return []
    caller = replace(caller, scope=records[0].scope)
    user = context.store.user(caller.owner)
    teams = await context.store.teams(caller.owner.app).seen_by(caller.owner.user)
    held = _Held(
        {fact.id: fact for fact in await user.facts()},
        {each.ref: each for each in await shared_facts(context, caller, teams)},
        {each.id: each for each in await user.insights()},
    )
    # Most replies of a conversation were given the very same.
    found: dict[object, ReplySources] = {}
    sources = []
    for record in records:
        key = (record.layers_name, record.layers_sent, record.lookups)
        if key not in found:
            found[key] = await _sources(context, caller, record, held)
        sources.append(replace(found[key], request_id=record.id))
    return sources


@dataclass(frozen=True, slots=True)
class _Held:
    facts: Mapping[str, Fact]
    team_facts: Mapping[str, SharedFact]
    insights: Mapping[str, Insight]


async def _sources(context: MemoryContext, caller: Caller, record: DebugRecord, held: _Held) -> ReplySources:
    user = context.store.user(caller.owner)
    frozen = await read_layers(user, record.layers_name) or _NO_LAYERS
    sent = record.layers_sent
    ids = {name: each for name, each in frozen.entry_ids if name in sent}

    def looked_up(kind: str) -> list[str]:
        return [each.id for each in record.lookups if each.kind == kind]

    fact_ids = dict.fromkeys([*ids.get("user_memory", ()), *looked_up("fact")])
    team_refs = frozen.shared_refs if "team_memory" in sent else ()
    conversation_ids = dict.fromkeys([*ids.get("recent_conversations", ()), *looked_up("conversation")])
    found = await _passages(user, caller, [each for each in record.lookups if each.kind == "passage"], None)
    if "related_history" in sent:
        related = [Lookup("passage", *each) for each in frozen.quoted_turns]
        found += await _passages(user, caller, related, dict(frozen.layers).get("related_history", ""))
    return ReplySources(
        request_id=record.id,
        facts=[held.facts[each] for each in fact_ids if each in held.facts],
        team_facts=[held.team_facts[each] for each in team_refs if each in held.team_facts],
        insights=[held.insights[each] for each in ids.get("user_insights", ()) if each in held.insights],
        passages=list(dict.fromkeys(found)),
        conversations=await _titled(context, caller, list(conversation_ids)),
    )


async def _titled(context: MemoryContext, caller: Caller, ids: Sequence[str]) -> list[Titled]:
    refs = [conversation_ref(scope, each) for each in ids for scope in caller.scopes]
    found: dict[str, Conversation] = {}
    for conversation in await context.store.user(caller.owner).conversations(refs):
        found.setdefault(conversation.id, conversation)
    titles = await transcripts.titles_or_openings(context, caller, list(found.values()))
    return [Titled(each, titles[each.ref]) for each in found.values()]


async def _passages(user: UserStore, caller: Caller, wanted: Sequence[Lookup], layer: str | None) -> list[Passage]:
    """With a `layer`, the sentences that it quotes of each turn. Without, the very passage that each names."""
    places = [(each, conversation_ref(scope, each.id)) for each in wanted for scope in caller.scopes]
    conversations = {each.ref: each for each in await user.conversations([ref for _, ref in places])}
    places = [(each, ref) for each, ref in places if ref in conversations]
    stored = await user.windows([Window(ref, each.turn, each.turn + 1) for each, ref in places])

    def read() -> list[Passage]:
        found = []
        for (lookup, ref), (turns, _) in zip(places, stored, strict=True):
            messages = turns[0].messages if turns else ()
            # An edit may have put another turn in its place.
            named = [each for each in messages if each.id == lookup.message_id]
            if named and layer is None:
                found.append(_numbered_passage(conversations[ref], named[0], lookup.passage))
            elif named and layer:
                quoted = [_quoted_part(conversations[ref], each, layer) for each in messages]
                found += [each for each in quoted if each.text]
        return found

    return await asyncio.to_thread(read)


def _numbered_passage(conversation: Conversation, message: Message, number: int) -> Passage:
    parts = passages.split(message.text)
    number = min(number, len(parts) - 1)
    return Passage(conversation, message, parts[number].strip(), sum(map(len, parts[:number])))


def _quoted_part(conversation: Conversation, message: Message, layer: str) -> Passage:
    """The layer quotes from one passage of a message. Another may repeat a sentence of it."""
    parts = passages.split(message.text)
    quotes = [_quoted_sentences(part, layer) for part in parts]
    number = max(range(len(parts)), key=lambda at: len("".join(set(quotes[at]))))
    quoted = quotes[number]
    offset = sum(map(len, parts[:number]))
    if quoted:
        offset += max(parts[number].find(quoted[0][:_LOCATED_CHARS]), 0)
    return Passage(conversation, message, "\n".join(quoted), offset)


def _quoted_sentences(passage: str, layer: str) -> list[str]:
    """With "…" where some between them were left out."""
    quoted: list[str] = []
    has_gap = False
    for sentence in passages.sentences(passage):
        if as_data(sentence)[:_COMPARED_CHARS] in layer:
            quoted += ["…", sentence] if has_gap else [sentence]
            has_gap = False
        else:
            has_gap = bool(quoted)
    return quoted
