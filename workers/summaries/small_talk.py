"""Greetings, thanks and assent in any language, known by their likeness to a few English ones."""

from functools import cache

import numpy as np

from prompt_layers.language.analysis import Clause
from prompt_layers.language.encoder.model import Encoder, Floats

_EXAMPLES = (
    *("hello", "hi there", "good morning", "good evening", "how are you?", "what's up?", "are you there?"),
    *("bye", "good night", "see you later", "have a nice day", "nice to meet you", "sorry", "never mind"),
    *("thanks", "thx", "thank you very much", "thanks, that worked", "i appreciate your help", "that was helpful"),
    *("ok", "ok cool", "yes", "yesss", "no", "sure", "got it", "that's great", "perfect", "sounds good", "haha", "hmm"),
    *("go on", "next, please", "try again", "tell me more", "can you help me?", "i have a question"),
    *("i appreciate your support", "you are great", "well done", "you too", "no problem", "that makes sense"),
)
_ALIKE = 0.75


def is_small_talk(clause: Clause, encoder: Encoder) -> bool:
    return float((_vectors(encoder) @ clause.vector).max()) > _ALIKE


@cache
def _vectors(encoder: Encoder) -> Floats:
    return np.array([encoder.encode(text).vector for text in _EXAMPLES])
