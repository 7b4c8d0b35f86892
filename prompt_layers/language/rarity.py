"""How common a word is, on the Zipf scale: 6 is once in a thousand words, 3 is once in a million."""

import math
from collections import defaultdict
from functools import cache

from prompt_layers.language.words import fold, stem

UNKNOWN = 2.0
_LONGEST_WORD = 6
_RAREST_BAND = 600


@cache
def _table(code: str) -> dict[str, float]:
    """By stem, with all of a word's forms counted together."""
    import wordfreq  # Takes a third of a second.

    counts: defaultdict[str, float] = defaultdict(float)
    if code in wordfreq.available_languages("small"):
        for band, words in enumerate(wordfreq.get_frequency_list(code, "small")[:_RAREST_BAND]):
            for word in words:
                counts[stem(fold(word))] += 10 ** (9 - band / 100)
    return {term: math.log10(count) for term, count in counts.items()}


def zipf(term: str, code: str | None) -> float | None:
    """None for a language without a frequency list."""
    table = _table(code) if code else None
    return table.get(term, UNKNOWN) if table else None


def segments(run: str, code: str | None) -> list[str]:
    """The likeliest words of a text without spaces. Characters that form no known word come singly."""
    table = _table(code) if code else {}
    best: list[tuple[float, int]] = [(0, 0)]
    for end in range(1, len(run) + 1):
        best.append(
            max(
                (best[start][0] + table.get(run[start:end], UNKNOWN) - 9, start)
                for start in range(max(end - _LONGEST_WORD, 0), end)
                if end - start == 1 or run[start:end] in table
            )
        )
    words, end = [], len(run)
    while end:
        words.append(run[best[end][1] : end])
        end = best[end][1]
    return words[::-1]
