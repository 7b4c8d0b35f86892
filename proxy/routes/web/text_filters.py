"""Template filters for stored messages."""

import re

from prompt_layers.language import words

_WORD = re.compile(r"([\u3040-\u30ff\u3400-\u9fff]{2}|[^\W_\u3040-\u30ff\u3400-\u9fff]+)")


def _marked(text: str, wanted: frozenset[str], limit: int = 420) -> list[tuple[str, bool]]:
    """The part of a text around its first wanted term, in pieces that each say whether they are one."""
    text = " ".join(text.split())
    pieces = [(piece, not wanted.isdisjoint(words.terms(piece))) for piece in _WORD.split(text[:5_000]) if piece]
    first = next((at for at, (_, found) in enumerate(pieces) if found), 0)
    start = max(first - 20, 0) if len(text) > limit else 0
    shown = [("…", False)] if start else []
    for piece, found in pieces[start:]:
        if limit <= 0:
            return [*shown, ("…", False)]
        shown.append((piece[: limit + 40], found))
        limit -= len(piece)
    return shown


FILTERS = {"marked": _marked}
