"""Request + frozen layers + budget -> prompt. Pure."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from prompt_layers.chat import ChatRequest, Item, LayerName, LeftOut, Prompt
from prompt_layers.config import Config
from prompt_layers.tokens import Tokens, size

MESSAGE_TOKENS = 4
"""What a chat template adds around each message."""
_STEP = 0.4
"""The share of the room that one cut frees. The larger, the longer the prefix holds; over half breaks the contract."""


@dataclass(frozen=True, slots=True)
class Budget:
    window: int | None
    memory: int

    @classmethod
    def of(cls, config: Config, window: int | None) -> "Budget":
        window = config.context_tokens or window
        usual = min(window // 4, 3000) if window else 1500
        return cls(window, usual if config.memory_tokens is None else config.memory_tokens)


def starts_turn(item: Item) -> bool:
    return item.role == "user" and item.words is not None


def latest_start(items: Sequence[Item]) -> int:
    return next((at for at in range(len(items) - 1, -1, -1) if starts_turn(items[at])), 0)


def room_for_prompt(request: ChatRequest, budget: Budget) -> int | None:
    """The window less the reply. None if nothing is ever cut."""
    if budget.window is None or request.resumes_at is not None:
        return None
    # Some clients ask for a reply as long as the window; that must not leave the prompt without room.
    return budget.window - min(request.reply_tokens or min(budget.window // 8, 4096), budget.window * 3 // 4)


def surely_fits(request: ChatRequest, room: int, extra: Sequence[str]) -> bool:
    """Without counting a token."""
    total = sum([size(text) + tokens for _, text, _, tokens in request.items]) + MESSAGE_TOKENS * (
        len(request.items) + 1
    )
    return total + sum(map(size, (request.instructions, request.tools_text, *extra))) <= room


def assemble(
    request: ChatRequest,
    system: str,
    layers: Sequence[tuple[LayerName, str]],
    left_out: Sequence[LeftOut],
    attachment: str,
    budget: Budget,
    tokens: Tokens,
) -> Prompt:
    layers, left_out, dropped = list(layers), list(left_out), 0
    room = room_for_prompt(request, budget)
    if room is not None and not surely_fits(request, room, (system, attachment, *(text for _, text in layers))):
        sizes = [tokens.count(item.text) + item.extra_tokens + MESSAGE_TOKENS for item in request.items]
        latest = latest_start(request.items)
        room -= sum(map(tokens.count, (system, request.instructions, request.tools_text))) + MESSAGE_TOKENS
        room -= sum(tokens.count(text) + 1 for _, text in layers)
        spare = room - sum(sizes[latest:]) - tokens.count(attachment)
        if spare >= 0:
            dropped = _cut(request.items[: latest + 1], sizes[:latest], room, spare)
        else:
            dropped = latest
            while spare < 0 and layers:
                name, text = layers.pop()
                spare += tokens.count(text) + 1
                left_out.append(LeftOut(name, "no room in the model's window"))
    memory = "\n\n".join([text for _, text in layers])
    counts = tuple((name, tokens.count(text)) for name, text in layers)
    return Prompt(system, memory, dropped, attachment, tuple(layers), tuple(left_out), layer_tokens=counts)


def _cut(items: Sequence[Item], sizes: Sequence[int], room: int, spare: int) -> int:
    """How many of the earlier messages go, for the rest to fit in `spare`.

    Cuts fall at fixed multiples of a step, measured from the conversation's start. So every turn finds the same
    cut without any being stored, until the room is full again.
    """
    before = [0, *accumulate(sizes)]
    excess = before[-1] - spare
    if excess <= 0:
        return 0
    starts = [at for at, item in enumerate(items) if starts_turn(item)]
    step = max(int(room * _STEP), 1)

    def first_start_past(amount: int) -> int:
        return starts[min(bisect_left(starts, amount, key=before.__getitem__), len(starts) - 1)]

    least = first_start_past(excess)
    # A cut that already stands may lie well past its multiple, where a long turn straddled that.
    stepped = first_start_past(excess // step * step)
    if stepped < least:
        stepped = first_start_past((excess // step + 1) * step)
    filled = room - spare + before[-1] - before[stepped]
    return stepped if 2 * filled >= room else least
