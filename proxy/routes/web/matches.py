"""Where a search's terms stand in a message."""

import re
from collections.abc import Iterator

from prompt_layers.facts.cuts import sentence_spans
from prompt_layers.language import words
from prompt_layers.search import passages

# In scripts without spaces a term is any two neighbouring characters, so a match there looks ahead at the second.
_TERM = re.compile(rf"(?=([{words.UNSPACED}]{{2}})).|([{words.UNSPACED}]|[^\W_{words.UNSPACED}]+)")
_WORD_START = re.compile(r"(?!\d{1,9}[.)]\s)[^\W_]")


def spans(text: str, terms: frozenset[str]) -> list[range]:
    """Those that touch are joined."""
    found: list[range] = []
    for match in _TERM.finditer(text) if terms else ():
        word = match.group(1) or match.group(2)
        if terms.isdisjoint(words.terms(word)):
            continue
        start = found.pop().start if found and found[-1].stop >= match.start() else match.start()
        found.append(range(start, match.start() + len(word)))
    return found


def marked(text: str, terms: frozenset[str]) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it matches."""
    end = 0
    for span in spans(text, terms):
        yield text[end : span.start], False
        yield text[span.start : span.stop], True
        end = span.stop
    yield text[end:], False


def best_offset(text: str, terms: frozenset[str], found_passage: int) -> int:
    """The first term in the sentence that holds the most of them.

    `found_passage` is the one that the search chose. It decides a tie, and a match by meaning alone.
    """
    parts = passages.split(text)

    def terms_in(part: str) -> int:
        return len(terms.intersection(words.terms(part)))

    number = max(range(len(parts)), key=lambda at: (terms_in(parts[at]), at == found_passage))
    start = sum(map(len, parts[:number]))
    part = parts[number]
    sentence = max(sentence_spans(part), key=lambda span: terms_in(part[span.start : span.stop]), default=range(0))
    if found := spans(part[sentence.start : sentence.stop], terms):
        return start + sentence.start + found[0].start
    return start


def landing(text: str, offset: int) -> int:
    """The next word, past a list's number. A mark before that would break the list or the heading."""
    word = _WORD_START.search(text, offset)
    return word.start() if word else min(offset, len(text))
