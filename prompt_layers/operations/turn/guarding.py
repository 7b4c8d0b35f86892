"""Keeping what was deleted out of the turns of a chat.

Resent history loses what the deletions would have taken. So does a turn that was under way during one. A new reply is
touched only if the request's history holds the deleted words, from which the model may repeat them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prompt_layers.chat import ChatRequest, Outcome
from prompt_layers.facts import removal
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.limits import MESSAGE_CHARS
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.prompt.assemble import latest_start
from prompt_layers.records import Conversation, Role, Tombstone, Turn


@dataclass(frozen=True, slots=True)
class Seen:
    tombstones: Sequence[Tombstone]
    """The tombstones that existed when the turn began."""
    says_anew: bool
    """The user's message is new, and no request to forget. It lifts the tombstones of what it states."""


@dataclass(frozen=True, slots=True)
class Guarded:
    turns: Sequence[Turn]
    lifted: Sequence[Tombstone]
    echoes: Tombstones
    """The tombstones of what the model has repeated from its prompt."""


def guard_turns(
    fingerprinter: Fingerprinter,
    request: ChatRequest,
    match: ConversationMatch,
    turns: Sequence[Turn],
    seen: Seen,
    outcome: Outcome,
) -> Guarded:
    """The last of `turns` is the current one."""
    conversation = match.conversation
    tombstones = Tombstones.in_scope(fingerprinter, match.state.account.tombstones, conversation.scope)
    if not tombstones.items:
        return Guarded(turns, (), tombstones)
    *history, current = turns
    before = set(seen.tombstones)
    said = removal.user_text(current)
    lifted = tombstones.where(lambda each: each in before).found_in(said) if seen.says_anew else []
    standing = tombstones.where(lambda each: each not in lifted)

    in_flight = standing.where(lambda each: each.pending or each not in before)
    # A message that holds a deleted thing without saying it anew is as old as the history.
    is_old = not seen.says_anew and bool(standing.found_in(said))
    current = (standing if is_old else in_flight).clean_history(current)

    written = [outcome.text]
    written += [use.arguments for use in outcome.tool_uses]
    written += [each.text for each in current.messages if each.role == "assistant"]
    echoed = set(standing.echoed_in("\n".join(written)))
    suspects = standing.where(lambda each: each in echoed)
    held = _held_by_history(suspects, request, conversation, seen)
    # A turn that was under way had the thing in its prompt.
    echoes = suspects.where(lambda each: each in held or (each in in_flight.items and not each.with_conversation))
    return Guarded([*map(tombstones.clean_history, history), _without_echoes(current, echoes)], lifted, echoes)


def _without_echoes(turn: Turn, echoes: Tombstones) -> Turn:
    said = tuple(each for each in turn.messages if each.role == "user")
    replies = echoes.clean_echoes(replace(turn, messages=turn.messages[len(said) :]))
    return replace(replies, messages=said + replies.messages)


def _held_by_history(
    suspects: Tombstones, request: ChatRequest, conversation: Conversation, seen: Seen
) -> set[Tombstone]:
    def is_older(tombstone: Tombstone) -> bool:
        return bool(conversation.revision) and conversation.created_at <= tombstone.at

    # The conversation that such a fact went with is no longer stored, so an older one is another.
    suspects = suspects.where(lambda each: not (each.with_conversation and conversation.created_at < each.at))
    if request.resumes_at is not None:
        # The upstream holds the history. It has the words if a deletion took anything from this conversation.
        was_deleted = request.resumes_at > 0 and not conversation.revision
        return {each for each in suspects.items if was_deleted or (is_older(each) and conversation.edits)}
    held: set[Tombstone] = set()
    for role, text in _history(request, seen):
        open_questions = suspects.where(lambda each: each not in held)
        if not open_questions.items:
            break
        found = open_questions.found_in(text, role)
        # In a newer conversation, a reply that names a topic was itself stored whole.
        held.update(each for each in found if role == "user" or not each.hashes or is_older(each))
    return held


def _history(request: ChatRequest, seen: Seen) -> Iterator[tuple[Role, str]]:
    if request.abridged:
        yield "assistant", request.instructions[:MESSAGE_CHARS]
    end = latest_start(request.items) if seen.says_anew else len(request.items)
    for item in request.items[:end]:
        if item.words:
            yield "user" if item.role == "user" else "assistant", item.words[:MESSAGE_CHARS]
