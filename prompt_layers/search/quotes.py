"""A stored turn's sentences, with what the index knows of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prompt_layers.language import speech
from prompt_layers.records import Message
from prompt_layers.search import entries, passages
from prompt_layers.search.query import Meaning


class Quote(NamedTuple):
    text: str
    closeness: float = 0
    sensitive: bool | None = None
    """By the classifier or the privacy rules; None if the workers have not judged it."""


class IndexedTurn:
    def __init__(self, said: Sequence[Message], value: bytes) -> None:
        """`value` is its index entry, or empty."""
        self.said = said
        is_current = entries.made_from(value, [message.text for message in said])
        self._entry = entries.unpack(value) if is_current else None

    @property
    def is_off_the_record(self) -> bool:
        if self._entry is None:
            return any(speech.off_the_record(each.text) for each in self.said if each.role == "user")
        return bool((np.frombuffer(self._entry.messages, entries.MESSAGE)["flags"] & entries.OFF_THE_RECORD).any())

    @property
    def is_sensitive(self) -> bool | None:
        """Whether one of the user's sentences is; None if they have not been judged."""
        return None if self._entry is None else bool(self._entry.sentence_rows()[:, 0].any())

    def closeness(self, place: int, passage: int, meaning: Meaning | None) -> list[float]:
        """Of each embedded sentence in one of a message's passages."""
        if self._entry is None or meaning is None:
            return []
        cosines, _ = entries.sentences_of(self._entry, self._entry.passages_of(place)[passage], meaning.vector)
        return list(meaning.closeness(cosines).tolist())

    def quotes(self, place: int, passage: int, meaning: Meaning | None = None) -> list[Quote]:
        """The sentences of one of a message's passages."""
        parts = passages.split(self.said[place].text)
        passage = min(passage, len(parts) - 1)
        texts = passages.sentences(parts[passage])
        if self._entry is None:
            return [Quote(text) for text in texts]
        number = self._entry.passages_of(place)[passage]
        cosines, sensitive = entries.sentences_of(self._entry, number, meaning.vector if meaning else None)
        if len(sensitive) != len(texts):
            return [Quote(text, 0, any(sensitive) or None) for text in texts]
        closeness = meaning.closeness(cosines) if meaning else cosines
        return list(map(Quote, texts, closeness.tolist(), sensitive))
