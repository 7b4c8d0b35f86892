"""What the classifiers are given. Fitting and use share it, so a change here means fitting again."""

from collections.abc import Sequence

import numpy as np

from prompt_layers.language.analysis import Sentence
from prompt_layers.language.encoder.model import WIDTH, Encoding, Floats
from prompt_layers.language.rules import plain
from prompt_layers.language.words import width

EDGE = " ,;:.!…-—–()（），；：。！、~～"
_UNSPACED_PAUSES = "，、；：！。（,"


def spelling(clause: str) -> str:
    """As the encoder reads a clause. Case and a full stop tell how neatly someone types, not what they say."""
    return plain(clause).strip(EDGE)


def of_clause(encoding: Encoding) -> Floats:
    return np.asarray(encoding.states[:, WIDTH:].mean(axis=0), np.float32)


def of_tokens(encoding: Encoding) -> Floats:
    return encoding.states[:, 2 * WIDTH :]


def word_starts(encoding: Encoding) -> list[int]:
    """The tokens at which a clause could begin: after a space, or after a pause in a script without spaces."""
    text = encoding.text
    found = []
    for number, (start, _) in enumerate(encoding.spans):
        follows_pause = start > 0 and text[start - 1] in _UNSPACED_PAUSES and not text[start : start + 1].isdigit()
        if number == 0 or text[start : start + 1].isspace() or follows_pause:
            found.append(number)
    return found


def of_words(encoding: Encoding, starts: list[int]) -> Floats:
    """For each word, its first token and the token before it, in two of the middle layers."""
    middle = np.hstack([encoding.states[:, WIDTH : 2 * WIDTH], encoding.states[:, 3 * WIDTH : 4 * WIDTH]])
    before = np.array(starts, np.intp)
    return np.hstack([middle[before + 1], middle[before]])


def in_context(sentences: Sequence[Sentence], number: int, place: int) -> Floats:
    """A clause's kinds, and those of the words around it."""
    sentence = sentences[number]
    clause = sentence.clauses[place]
    every = [each for other in sentences for each in other.clauses]
    at = sum(len(each.clauses) for each in sentences[:number]) + place
    others = every[:at] + every[at + 1 :]
    said_before = " ".join([*(each.text for each in sentences[:number]), sentence.text[: clause.start]])
    nothing = [0.0] * len(clause.kinds)
    shape = [
        place > 0,
        place < len(sentence.clauses) - 1,
        number > 0,
        np.log(len(every)),
        np.log(width(clause.text)),
        sentence.text.endswith(("?", "？")),
        max((each.lasting for each in others), default=0),
        # A paste shows by what leads to it, and by being neater than the user's own typing.
        max((each.kinds["frame"] + each.kinds["role"] for each in every[:at]), default=0),
        sentence.after_break,
        any(mark in said_before for mark in ":："),
        sentences[0].text[:1].islower() and (clause.text[:1].isupper() or sentence.text[:1].isupper()),
    ]
    before = list(every[at - 1].kinds.values()) if at else nothing
    after = list(every[at + 1].kinds.values()) if at + 1 < len(every) else nothing
    whole = list(sentence.whole.kinds.values()) if len(sentence.clauses) > 1 else nothing
    own = [np.log((clause.lasting + 1e-3) / (1.001 - clause.lasting)), *clause.kinds.values()]
    return np.concatenate([own, shape, before, after, whole]).astype(np.float32)
