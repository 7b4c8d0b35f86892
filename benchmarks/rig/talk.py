"""Generated English conversations. Each message is new, so that no cache of ours can know it."""

import json
import random
from collections import deque

REPLY = (
    "That depends on a few things, but the usual advice is to start small, change one thing at a time, and write down "
    "what happens. If it has not improved after 2 or 3 tries, go back to the last version that worked and compare the "
    "two. Tell me what you find, and we can narrow it down from there together."
)
TOPICS = ("sourdough starter", "Postgres index", "marathon training plan", "tomato seedling", "jazz chord voicing")
_SENTENCES = (
    "How do I tell whether my {topic} is {state}?",
    "I tried the {topic} again on {day}, and after {count} minutes it seemed {state}.",
    "Could you explain why a {topic} turns out {state} when the {thing} changes?",
    "The {thing} looks {state}, although the guide says that {count} should be plenty.",
    "What would you change first: the {thing} or the {other}?",
    "A friend thinks that the {thing} matters less than the {other}, but I'm not sure.",
    "Please compare both ways, and give me {count} short steps for {day}.",
    "Last time the {topic} was {state}, so this time I kept an eye on the {other}.",
)
_THINGS = ("timing", "size", "order", "temperature", "schedule", "budget", "layout", "method", "pace", "setup")
_STATES = ("too slow", "uneven", "ready", "too small", "better", "worse", "stable", "odd", "fine", "overdone")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_POOL = 2_000


class Talk:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._pools = [[self._sentence(topic) for _ in range(_POOL)] for topic in TOPICS]

    def message(self, size: int = 300, topic: int | None = None) -> str:
        """Of exactly `size` bytes."""
        pool = self._random.choice(self._pools) if topic is None else self._pools[topic % len(TOPICS)]
        return " ".join(self._random.choices(pool, k=size // 38 + 1))[: size - 1] + "."

    def _sentence(self, topic: str) -> str:
        choice = self._random.choice
        words = {"thing": choice(_THINGS), "other": choice(_THINGS), "state": choice(_STATES), "day": choice(_DAYS)}
        return choice(_SENTENCES).format(topic=topic, count=self._random.randint(2, 90), **words)


class Chat:
    """A conversation as its client holds it, already encoded. It grows to `most` messages, and then slides."""

    def __init__(self, talk: Talk, *, stream: bool, earlier: int = 0, most: int | None = None) -> None:
        self._talk, self.stream = talk, stream
        self._history: deque[bytes] = deque(maxlen=most)
        for at in range(earlier):
            self._add("assistant" if at % 2 else "user", talk.message())

    def next_body(self) -> bytes:
        self._add("user", self._talk.message())
        body = b'{"model":"gpt-4o","stream":%b,"messages":[%b]}'
        body %= (b"true" if self.stream else b"false", b",".join(self._history))
        self._add("assistant", REPLY)
        return body

    def _add(self, role: str, text: str) -> None:
        self._history.append(f'{{"role":"{role}","content":{json.dumps(text)}}}'.encode())
