"""Request + frozen layers + budget -> prompt. Pure."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from prompt_layers.chat import ChatRequest, Item, LayerName, LeftOut, Prompt
from prompt_layers.config import Config
from prompt_layers.prompt.tokens import Tokens, size

MESSAGE_TOKENS = 4
"""What a chat template adds around each message."""
_EARLIER_TOKENS = 400
_EARLIER_SHARE = 12
"""The account of cut turns takes at most one part in so many of the prompt."""
_text, _extra_tokens = attrgetter("text"), attrgetter("extra_tokens")


@dataclass(frozen=True, slots=True)
class Budget:
    window: int | None
    memory: int

    @classmethod
    def of(cls, config: Config, window: int | None) -> "Budget":
        window = config.context_tokens or window
        usual = min(window // 4, 3000) if window else 1500
        return cls(window, usual if config.memory_tokens is None else config.memory_tokens)

    @property
    def at_opening(self) -> int:
        """Where turns may be cut later, a tenth is held back for the account of them."""
        return self.memory - (min(self.memory // 10, _EARLIER_TOKENS) if self.window else 0)


def starts_turn(item: Item) -> bool:
    return item.role == "user" and item.words is not None


def latest_start(items: Sequence[Item]) -> int:
    for back, item in enumerate(reversed(items), 1):
        if starts_turn(item):
            return len(items) - back
    return 0


def room_for_prompt(request: ChatRequest, budget: Budget) -> int | None:
    """The window less the reply. None if nothing is ever cut."""
    if budget.window is None or request.resumes_at is not None:
        return None
    # Some clients ask for a reply as long as the window; that must not leave the prompt without room.
    return budget.window - min(request.reply_tokens or min(budget.window // 8, 4096), budget.window * 3 // 4)


def room_in_doubt(request: ChatRequest, budget: Budget, extra: Sequence[str]) -> int | None:
    """The room for the prompt, or None if its size in bytes shows that it fits, with no token counted."""
    if (room := room_for_prompt(request, budget)) is None:
        return None
    items, others = request.items, (request.instructions, request.tools_text, *extra)
    left = room - MESSAGE_TOKENS * (len(items) + 1)
    return None if _fit(items, others, left) else room


def _fit(items: Sequence[Item], others: Sequence[str], room: int) -> bool:
    texts = [*others, *map(_text, items)]
    room -= sum(map(_extra_tokens, items))
    chars = sum(map(len, texts))
    return chars <= room and (4 * chars <= room or all(map(str.isascii, texts)) or sum(map(size, texts)) <= room)


def assemble(
    request: ChatRequest,
    system: str,
    layers: Sequence[tuple[LayerName, str]],
    left_out: Sequence[LeftOut],
    attachment: str,
    room: int | None,
    tokens: Tokens,
    memory_budget: int = 0,
) -> Prompt:
    """With a `room` of None nothing is cut. What the layers leave of `memory_budget` is for an account of cuts."""
    layers = list(layers)
    left_out = list(left_out)
    dropped = 0
    for_earlier = 0
    if room is not None:
        layer_tokens = sum(tokens.count(text) + 1 for _, text in layers)
        wanted = max(min(_EARLIER_TOKENS, room // _EARLIER_SHARE, memory_budget - layer_tokens), 0)
        sizes = [tokens.count(item.text) + item.extra_tokens + MESSAGE_TOKENS for item in request.items]
        latest = latest_start(request.items)
        room -= sum(map(tokens.count, (system, request.instructions, request.tools_text))) + MESSAGE_TOKENS
        room -= layer_tokens
        spare = room - sum(sizes[latest:]) - tokens.count(attachment)
        if spare >= 0:
            for_earlier = wanted if wanted <= spare < sum(sizes[:latest]) else 0
            dropped = _cut(request.items[: latest + 1], sizes[:latest], room - for_earlier, spare - for_earlier)
        else:
            dropped = latest
            while spare < 0 and layers:
                name, text = layers.pop()
                spare += tokens.count(text) + 1
                left_out.append(LeftOut(name, "no room in the model's window"))
    memory = "\n\n".join([text for _, text in layers])
    return Prompt(
        system, memory, dropped, attachment, tuple(layers), tuple(left_out), room_for_earlier=max(for_earlier - 1, 0)
    )


def _cut(items: Sequence[Item], sizes: Sequence[int], room: int, spare: int) -> int:
    """How many of the earlier messages go, for the rest to fit in `spare`.

    Each cut lies as many whole turns past the one before as fit in half of the room, which is the most that leaves
    the other half filled. They are counted from the conversation's start, so every turn finds the same cut without
    any being stored, until the room is full again.
    """
    before = [0, *accumulate(sizes)]
    starts = [at for at, item in enumerate(items) if starts_turn(item)]
    cut = 0
    while before[-1] - before[cut] > spare:
        farthest = bisect_right(starts, before[cut] + room // 2, key=before.__getitem__) - 1
        cut = starts[max(farthest, bisect_right(starts, cut))]
    return cut
