"""A generated history with replies of real length, stored and indexed in seconds.

Words are English, drawn by Zipf's law. Most vectors are random, since an exact search takes the same time whatever
they are; the turns on `talk.TOPICS` have real ones, so that a question about those finds something.
"""

import random
import secrets
from collections.abc import Sequence
from itertools import accumulate, cycle, islice

import numpy as np
import wordfreq

from benchmarks.rig.talk import Talk
from prompt_layers.fingerprints import MARK
from prompt_layers.records import Conversation, Message, Owner, Turn
from prompt_layers.search.embedder import Embedder, Encode, Floats
from prompt_layers.search.indexing import make_entries
from prompt_layers.search.service import SearchService
from prompt_layers.store.keys import conversation_ref

TURNS_A_CONVERSATION = 3
QUESTION_BYTES = 250
REPLY_BYTES = (2_000, 4_000)

_WORDS = 30_000
_DISTINCT_TURNS = 1_500
_ON_TOPICS = 40
_CONVERSATIONS_A_WRITE = 30


class _RandomEmbedder(Embedder):
    def _open(self) -> Encode:
        chance = np.random.default_rng(0)

        def encode(texts: Sequence[str]) -> Floats:
            return chance.standard_normal((len(texts), 384), np.float32)

        return encode


class LongHistory:
    def __init__(self, recall: SearchService) -> None:
        assert recall.embedder
        self._recall = recall
        self._chance = random.Random(0)
        self._words = wordfreq.top_n_list("en", _WORDS)
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        talk = Talk()
        now = recall.context.clock()
        self._turns = []
        for number in range(_DISTINCT_TURNS):
            question = talk.message(QUESTION_BYTES) if number < _ON_TOPICS else self.text(QUESTION_BYTES)
            reply = self.text(self._chance.randint(*REPLY_BYTES))
            at = now - 3_600 * (number + 1)
            self._turns.append(
                (Message(f"q{number}", "user", question, at), Message(f"a{number}", "assistant", reply, at))
            )
        self._entries = make_entries(recall.embedder, self._turns[:_ON_TOPICS])
        self._entries += make_entries(_RandomEmbedder("random"), self._turns[_ON_TOPICS:])

    def text(self, size: int) -> str:
        words = self._chance.choices(self._words, cum_weights=self._weights, k=size // 4)
        sentences = (" ".join(words[at : at + 15]).capitalize() + "." for at in range(0, len(words), 15))
        return " ".join(sentences)[:size].strip()

    async def store(self, owner: Owner, messages: int) -> None:
        """Past 3,000 messages the turns repeat."""
        assert self._recall.index_name
        user = self._recall.context.store.user(owner)
        supply = cycle(zip(self._turns, self._entries, strict=True))
        count = messages // 2 // TURNS_A_CONVERSATION
        for first in range(0, count, _CONVERSATIONS_A_WRITE):
            change = user.change(await user.account())
            stored = []
            for number in range(first, min(first + _CONVERSATIONS_A_WRITE, count)):
                turns, entries = zip(*islice(supply, TURNS_A_CONVERSATION), strict=True)
                name = f"long-{number}"
                at = turns[0][0].created_at
                new = Conversation(conversation_ref("", name), name, "", at, at)
                marks = secrets.token_hex(MARK // 2 * len(turns))
                stored.append((change.splice(new, 0, [Turn(each) for each in turns], marks), entries))
            await change.commit()
            change = user.change(await user.account())
            for conversation, entries in stored:
                change.put_vectors(conversation, 0, entries, self._recall.index_name)
            await change.commit()
