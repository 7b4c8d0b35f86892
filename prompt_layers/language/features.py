"""What the classifiers are given. Fitting and use share it, so a change here means fitting again."""

from collections.abc import Sequence

import numpy as np

from prompt_layers.language import speech
from prompt_layers.language.encoder.model import MOST_TOKENS, WIDTH, Encoder, Encoding, Floats
from prompt_layers.language.rules import plain

EDGE = " ,;:.!…-—–()（），；：。！、~～"
LAYOUT_WIDTH = 3

_UNSPACED_PAUSES = "，、；：！。（,"
_MOST_SENTENCES = 16
"""Of a longer message, half of these are read at its start and half at its end."""
_MOST_WINDOWS = 4


def spelling(clause: str) -> str:
    """As the encoder reads a clause. Case and a full stop tell how neatly someone types, not what they say."""
    return plain(clause).strip(EDGE)


def sentences_to_read(message: str) -> list[speech.Sentence]:
    own = speech.own_sentences(message)
    if len(own) > _MOST_SENTENCES:
        return [*own[: _MOST_SENTENCES // 2], *own[-_MOST_SENTENCES // 2 :]]
    return own


def encode_sentence(encoder: Encoder, sentence: str) -> Encoding:
    """Its spans are places in the sentence. One that is too long for the encoder is read in parts."""
    view = plain(sentence).rstrip(EDGE)
    parts = [encoder.encode(view)]
    spans = list(parts[0].spans)
    while len(parts[-1].spans) == MOST_TOKENS - 2 and len(parts) < _MOST_WINDOWS:
        offset = spans[-1][1]
        parts.append(encoder.encode(view[offset:]))
        spans += [(offset + start, offset + stop) for start, stop in parts[-1].spans]
    rows = [parts[0].states[:1], *(part.states[1:-1] for part in parts), parts[-1].states[-1:]]
    return Encoding(view, spans, np.concatenate(rows))


def rows_of(encoding: Encoding, span: range) -> slice:
    """The rows of the tokens in a part of the text. For all of it, or none, also those of the start and end marks."""
    inside = [row for row, (start, stop) in enumerate(encoding.spans, 1) if start < span.stop and stop > span.start]
    return slice(inside[0], inside[-1] + 1) if 0 < len(inside) < len(encoding.spans) else slice(0, len(encoding.states))


def of_clause(states: Floats) -> Floats:
    return np.asarray(states[:, WIDTH:].mean(axis=0), np.float32)


def word_starts(encoding: Encoding) -> list[int]:
    """The tokens at which a clause could begin: after a space, or after a pause in a script without spaces."""
    text = encoding.text
    found = []
    for number, (start, _) in enumerate(encoding.spans):
        follows_pause = start > 0 and text[start - 1] in _UNSPACED_PAUSES and not text[start : start + 1].isdigit()
        if number == 0 or text[start : start + 1].isspace() or follows_pause:
            found.append(number)
    return found


def layout(message: str, sentences: Sequence[speech.Sentence], encodings: Sequence[Encoding]) -> Floats:
    """For each token, what its spelling hides: a capital, a line break before it, and a colon after its sentence."""
    rows = []
    for sentence, encoding in zip(sentences, encodings, strict=True):
        after_break = "\n" in message[: sentence.start].strip()
        hands_over = sentence.text.endswith((":", "："))
        capitals = [sentence.text[start:stop].lstrip()[:1].isupper() for start, stop in encoding.spans]
        rows += [(capital, after_break, hands_over) for capital in (False, *capitals, False)]
    return np.array(rows, np.float32)
