"""The form in which messages are stored: bounded, masked, and with a stable id."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.fingerprints import HALF
from prompt_layers.language import masking
from prompt_layers.language.words import storable
from prompt_layers.records import Turn
from prompt_layers.store.keys import digest

THREAD_CHARS = 20_000
"""More text than this is masked in a thread."""

TOLD_TURNS = 3

_TOLD_CHARS = 500


def for_storage(text: str) -> str:
    return storable(text[: limits.MESSAGE_CHARS]).strip()


def context_of(before: str, told: Sequence[str]) -> tuple[str, str]:
    """What a turn is masked together with. `before` is the reply that it answers, which may have asked for a secret.

    `told` are the user's last messages before it, whose secrets the turn may repeat without their label.
    """
    return "\n".join([each[:_TOLD_CHARS] for each in told]), before[-300:]


def masked(turn: Turn, masking_context: Sequence[str]) -> Turn:
    said = [message.text for message in turn.messages]
    if (texts := masking.mask_all([*masking_context, *said])[len(masking_context) :]) == said:
        return turn
    messages = (replace(each, text=text) for each, text in zip(turn.messages, texts, strict=True))
    return replace(turn, messages=tuple(messages))


def message_id(ref: str, position: int, part: int, mark: str) -> str:
    """The same for a turn that is retried, regenerated or continued, so that what cites it stays true."""
    return "msg_" + digest(12, ref, str(position), str(part), mark if part else mark[:HALF])
