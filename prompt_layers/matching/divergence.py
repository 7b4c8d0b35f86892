"""What happens when a request's history parts from the stored conversation that it matches.

Stored turns are replaced only by what is certainly an edit of them. In doubt, nothing is: under a client's id the
request's turns are added at the end, and otherwise they make a conversation of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers.chat import ChatRequest
from prompt_layers.fingerprints import HALF, MARK
from prompt_layers.matching.history import Alignment
from prompt_layers.records import Conversation


@dataclass(frozen=True, slots=True)
class Match:
    conversation: Conversation
    stored: str
    """Its marks."""
    marks: Sequence[str]
    """The request's."""
    found: Alignment | None
    continues: bool
    """The request is a further round of its last turn."""
    alone: bool
    """No other conversation fits the request as well."""
    overtaken: bool
    """The conversation has changed since the request began."""

    @property
    def last(self) -> int:
        return len(self.marks) - 1

    def repeats_last_turn(self, found: Alignment) -> bool:
        """It would replace only the last stored turn, by one with the same words of the user."""
        same_words = self.stored.startswith(self.marks[found.start][:HALF], found.position * MARK)
        return found.position == self.conversation.turns - 1 and same_words

    def completes(self, found: Alignment) -> bool:
        """The last stored turn comes again, with more of its reply or the client's copy of it."""
        return self.repeats_last_turn(found) and (self.continues or found.start < self.last)


def resolve(request: ChatRequest, match: Match) -> Alignment | None:
    """Where the request's turns go in the conversation. None if they make one of their own."""
    found, turns = match.found, match.conversation.turns
    if found and (found.position == turns or match.completes(found)):
        return found
    if request.conversation_id is None:
        return found if found and _edits_last_turn(match, found) else None
    if request.follows is not None:
        return _after_response(match, request.follows)
    if found is None:
        return _without_shared_turn(request, match)
    return found if _is_edit(request, match, found) else Alignment(turns, found.start)


def _edits_last_turn(match: Match, found: Alignment) -> bool:
    """Without an id. History that the proxy never answered may be examples, with which many chats begin."""
    conversation = match.conversation
    answered_here = conversation.live_from is not None and conversation.live_from < found.position
    undisturbed = not match.overtaken or match.repeats_last_turn(found)
    return found.position == conversation.turns - 1 and found.sure and match.alone and answered_here and undisturbed


def _is_edit(request: ChatRequest, match: Match, found: Alignment) -> bool:
    conversation = match.conversation
    if found.sure and match.repeats_last_turn(found):
        return True
    # A bot may put the same examples before each lone message.
    after_examples = conversation.live_from == found.position and not request.resends_all
    # One exchange such as "ok" may stand anywhere, so it justifies the loss of one turn at most.
    resends_enough = found.position in (1, conversation.turns - 1) or found.start > 1
    return found.sure and resends_enough and not after_examples and not match.overtaken


def _without_shared_turn(request: ChatRequest, match: Match) -> Alignment:
    turns = match.conversation.turns
    if request.abridged and turns:
        return Alignment(turns, match.last)
    same_words = match.stored.startswith(match.marks[0][:HALF])
    edits_only_turn = turns == 1 and (same_words or (request.resends_all and not match.overtaken))
    return Alignment(0 if edits_only_turn else turns, 0)


def _after_response(match: Match, position: int) -> Alignment | None:
    """Every response can be continued, so one that is not the latest starts a branch, and the others stay."""
    turns = match.conversation.turns
    if match.found and match.repeats_last_turn(match.found):
        return match.found
    if position < turns:
        return None
    # The history was made again from stored text, which has other marks where it was masked or cut.
    again = Alignment(turns - 1, match.last)
    if match.continues and match.repeats_last_turn(again):
        return again
    return Alignment(turns, min(position, match.last) if turns else 0)
