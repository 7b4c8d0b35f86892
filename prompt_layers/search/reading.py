"""Reading a turn's words into its index entry."""

import math
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from prompt_layers.language.index_terms import code, index_terms
from prompt_layers.language.search_rules import language
from prompt_layers.records import Message
from prompt_layers.search import entries, passages
from prompt_layers.search.entries import Entry
from prompt_layers.search.turn_range import TurnRange

_SUBSTANTIAL = 20
"""Words of substance beyond which a longer message is no likelier to be the one sought."""
_SHORT_REPLY = 300
_LONG_REPLY = 1_200
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")


class Reader(dict[str, tuple[int, ...]]):
    """Knows the codes of each word that it has met. It must not outlast a search, or deleted words would."""

    def __init__(self) -> None:
        self._common = frozenset(map(code, language().common))
        self._tells_when = frozenset(map(code, language().tells_when))

    def __missing__(self, word: str) -> tuple[int, ...]:
        bare = word.strip(".,!?;:()")
        found = self[word] = tuple(map(code, index_terms(word))) if bare == word else self[bare]
        return found

    def codes(self, text: str) -> set[int]:
        return set(chain.from_iterable(map(self.__getitem__, text.split())))

    def entry(self, messages: Sequence[Message]) -> Entry:
        """Without vectors."""
        message_rows = []
        passage_rows = []
        terms: list[int] = []
        for message in messages:
            by_passage = [self.codes(passage) for passage in passages.split(message.text)]
            message_rows.append(self._row(message, by_passage))
            for codes in by_passage:
                # Common words are a third of a long text's terms, and every long text has them.
                kept = codes if len(by_passage) == 1 else codes - self._common
                passage_rows.append((len(kept), False, 0))
                terms += sorted(kept)
        return Entry(
            fingerprint=passages.fingerprint([message.text for message in messages]),
            width=0,
            messages=np.array(message_rows, entries.MESSAGE).tobytes(),
            passages=np.array(passage_rows, entries.PASSAGE).tobytes(),
            terms=np.array(terms, entries.TERM).tobytes(),
        )

    def completed(self, turn_range: TurnRange) -> list[bytes]:
        """An entry for each turn: the stored one if it is of the turn's present text, else one without vectors."""
        values = []
        for _, said, value in turn_range.each():
            if not said:
                values.append(b"")
            elif entries.made_from(value, [message.text for message in said]):
                values.append(value)
            else:
                values.append(self.entry(said).packed())
        return values

    def _row(self, message: Message, by_passage: Sequence[set[int]]) -> tuple[float, ...]:
        text = message.text
        stated = set[int]().union(*by_passage)
        flags = 0 if stated.isdisjoint(self._tells_when) else entries.TELLS_WHEN
        if "?" in text or "？" in text:
            flags |= entries.ASKS
            if len(by_passage) == 1:
                stated = self.codes(" ".join(each for each in _SENTENCE.findall(text) if each[-1] not in "?？"))
        substance = math.log1p(min(len(stated - self._common), _SUBSTANTIAL)) / math.log1p(_SUBSTANTIAL)
        bulk = 0.0
        if message.role == "assistant" and len(text) > _SHORT_REPLY:
            bulk = min(math.log(len(text) / _SHORT_REPLY, _LONG_REPLY / _SHORT_REPLY), 1)
        mark = passages.fingerprint([text])
        return mark, message.created_at, flags, round(255 * substance), round(255 * bulk), len(by_passage)
