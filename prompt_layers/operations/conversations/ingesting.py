"""Writing turns into a conversation. Chat, posts, imports and merges all go through `ingest_turns`."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from prompt_layers.fingerprints import MARK
from prompt_layers.records import Account, Conversation, Turn
from prompt_layers.store.change import MOST_TURNS, Change
from prompt_layers.store.user import UserStore

_PIECE_CHARS = 1_000_000


@dataclass(frozen=True, slots=True)
class Piece:
    """Some of the turns, in a change that is not committed yet."""

    change: Change
    turns: Sequence[Turn]
    before: Conversation
    after: Conversation
    is_last: bool


async def ingest_turns(
    user: UserStore,
    account: Account,
    conversation: Conversation,
    position: int,
    turns: Sequence[Turn],
    marks: str,
    commit: Callable[[Piece], Awaitable[None]],
    archived: int = 0,
) -> Conversation:
    """Keeps the conversation's first `position` turns and adds these, in pieces that do not hold Redis for long.

    `commit` may add to each piece's change before it commits it. The first `archived` turns have lost their text.
    """
    end = position + len(turns)
    for piece in _pieces(turns):
        stop = position + len(piece)
        if conversation.archived >= position and archived > conversation.archived:
            conversation = replace(conversation, archived=max(conversation.archived, min(archived, stop)))
        change = user.change(account)
        written = change.splice(conversation, position, piece, marks[: len(piece) * MARK])
        await commit(Piece(change, piece, conversation, written, is_last=stop == end))
        conversation = written
        position = stop
        marks = marks[len(piece) * MARK :]
    return conversation


def size_of(turn: Turn) -> int:
    return sum(len(message.text) + 50 for message in turn.messages)


def _pieces(turns: Sequence[Turn]) -> Iterator[list[Turn]]:
    piece: list[Turn] = []
    size = 0
    for turn in turns:
        if len(piece) == MOST_TURNS or size > _PIECE_CHARS:
            yield piece
            piece = []
            size = 0
        piece.append(turn)
        size += size_of(turn)
    yield piece
