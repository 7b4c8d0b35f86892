"""The account of the turns that were cut from a prompt. It is made when the cut moves, and frozen with the layers."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.chat import ChatRequest, Prompt
from prompt_layers.facts.outdated import Outdated
from prompt_layers.language import masking
from prompt_layers.language.words import shorten
from prompt_layers.operations.conversations.stored_form import for_storage
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.prompt.assemble import starts_turn
from prompt_layers.prompt.earlier_in_this_conversation import NAME, Said, account
from prompt_layers.prompt.freeze import Frozen
from prompt_layers.prompt.quoting import QuoteRules
from prompt_layers.records import Message
from prompt_layers.store.timeouts import chat_timeouts
from prompt_layers.store.user import Window

_TURNS_AT_EACH_END = 8
_TURNS_BETWEEN = 24
_SENTENCES_A_MESSAGE = {"user": 4, "assistant": 2}
_SENTENCE_CHARS = 200
_UNSTORED_CHARS = 2_000


def turns_out_of_sight(request: ChatRequest, match: ConversationMatch, prompt: Prompt) -> int:
    """How many of the conversation's first turns the model is not sent, whether the proxy or the client cut them."""
    if request.resumes_at is not None:
        return 0
    return max(match.turn_count - sum(map(starts_turn, request.items[prompt.dropped :])), 0)


async def with_account(
    given: TurnInput, match: ConversationMatch, frozen: Frozen, prompt: Prompt
) -> tuple[Frozen, Prompt]:
    if not prompt.room_for_earlier:
        return frozen, prompt
    cut = turns_out_of_sight(given.request, match, prompt)
    text = dict(frozen.layers).get(NAME, "")
    if cut != frozen.cut_turns or not given.context.tokens.fits(text, prompt.room_for_earlier):
        with chat_timeouts():
            text = await _account(given, match, cut, prompt.room_for_earlier)
        layers = [each for each in frozen.layers if each[0] != NAME]
        frozen = replace(frozen, layers=(*layers, (NAME, text)) if text else tuple(layers), cut_turns=cut)
    if text:
        memory = "\n\n".join(filter(None, (prompt.memory, text)))
        prompt = replace(prompt, memory=memory, layers=(*prompt.layers, (NAME, text)))
    return frozen, prompt


async def _account(given: TurnInput, match: ConversationMatch, cut: int, budget: int) -> str:
    """From the store, where deletions have been carried out; the client's copy may still hold what they took."""
    context = given.context
    user = given.user
    ref = match.conversation.ref
    positions = _sample(cut)
    windows = [Window(ref, at, at + 1) for at in positions if at < match.position]
    header, stored, facts = await asyncio.gather(
        user.conversation(ref), user.windows(windows, vectors=True), user.facts()
    )
    if given.effect:
        facts = given.effect.facts_after(facts)
    deletes = bool(given.effect and given.effect.removed_facts)
    is_indexed = header is not None and given.search is not None and header.embedder == given.search.index_name

    def write() -> str:
        turns: list[tuple[Sequence[Message], bytes]] = []
        for window, (found, entries) in zip(windows, stored, strict=True):
            for turn in found:
                entry = entries[0] if entries and is_indexed else b""
                if given.effect:
                    turn, entry = given.effect.turn_after(ref, window.start, turn, entry)
                turns.append((turn.messages, entry))
        if not match.state.account.generation and not deletes:  # Nothing was ever deleted.
            turns += [(_unstored(given, match, at), b"") for at in positions if at >= match.position]
        outdated = Outdated([fact for fact in facts if fact.scope in given.caller.scopes], context.clock())
        rules = QuoteRules(outdated, match.state.account.switches.allow_sensitive)
        sentences = []
        for said, entry in turns:
            sentences += _quotable(said, entry, rules, match.conversation.id)
        return account(sentences, context.templates, context.tokens, budget)

    return await asyncio.to_thread(write)


def _sample(count: int) -> list[int]:
    between = range(0, count, max(count // _TURNS_BETWEEN, 1))
    return sorted({*range(count)[:_TURNS_AT_EACH_END], *between, *range(count)[-_TURNS_AT_EACH_END:]})


def _unstored(given: TurnInput, match: ConversationMatch, position: int) -> list[Message]:
    said, replies = match.exchanges[position - match.position]
    texts = masking.mask_all([for_storage(text)[:_UNSTORED_CHARS] for text in (said or "", *replies[-1:])])
    messages = [Message("", "assistant" if at else "user", text, given.started) for at, text in enumerate(texts)]
    return [each for each in messages if each.text]


def _quotable(said: Sequence[Message], entry: bytes, rules: QuoteRules, conversation_id: str) -> list[Said]:
    """The first sentences of the user's message, and of the last reply."""
    from prompt_layers.search.quotes import IndexedTurn  # It loads numpy, which a usual turn does without.

    turn = IndexedTurn(said, entry)
    if not said or turn.is_off_the_record:
        return []
    places = [0]
    if len(said) > 1 and rules.allows_reply_to(said[0], conversation_id, sensitive=turn.is_sensitive):
        places.append(len(said) - 1)
    found = []
    for place in places:
        message = said[place]
        for quote in turn.quotes(place, 0)[: _SENTENCES_A_MESSAGE[message.role]]:
            if rules.allows(quote.text, message, conversation_id, sensitive=quote.sensitive):
                found.append(Said(message.role, shorten(quote.text, _SENTENCE_CHARS)))
    return found
