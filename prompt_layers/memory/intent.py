"""Instructions to remember and to forget."""

import re
from dataclasses import dataclass

from prompt_layers.memory.speech import own_words
from prompt_layers.records import FactKind
from prompt_layers.words import sentences

_COMMAND = re.compile(r"(?:please )?(remember|forget|from now on,?) (?:that )?(.{4,500})", re.I)


@dataclass(frozen=True, slots=True)
class Remember:
    text: str
    kind: FactKind
    quote: str


@dataclass(frozen=True, slots=True)
class Forget:
    target: str
    quote: str


def detect(text: str) -> tuple[Remember | Forget, ...]:
    found: list[Remember | Forget] = []
    for sentence in sentences(own_words(text[:4000])):
        if match := _COMMAND.match(sentence):
            verb, body = match[1].lower(), match[2][0].upper() + match[2][1:]
            kind: FactKind = "fact" if verb == "remember" else "instruction"
            found.append(Forget(match[2], sentence) if verb == "forget" else Remember(body, kind, sentence))
    return tuple(found[:10])
