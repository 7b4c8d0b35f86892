"""Users who go on talking and saving facts while a test breaks things, and who know what they were promised."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.chatting import reply_text, transcripts
from tests.support.product import User, wait_for


def status(user: User, *texts: str) -> str:
    response = user.chat(*texts or ["Hello"])
    assert response.status_code == 200, response.text
    return response.headers["x-memory-status"]


def wait_for_memory(user: User) -> None:
    wait_for(lambda: status(user.having(mode="read")) == "read")


class Talker:
    """Sends no conversation id. Each request goes to the next of its doors, and again if it got no reply."""

    def __init__(self, doors: list[User]) -> None:
        self.user, self._doors = doors[0], itertools.cycle(doors)
        self.history: list[str] = []
        self.saved: set[str] = set()
        self.statuses: list[str] = []

    def step(self) -> None:
        door, turn = next(self._doors), len(self.history) // 2
        question, fact = f"Question {turn} on kettles?", f"Locker {turn} is mine."
        with contextlib.suppress(httpx.TransportError):
            response = door.chat(*self.history, question, stream=turn % 2 == 1)
            self.history += [question, reply_text(response)]
            self.statuses.append(response.headers["x-memory-status"])
            if turn % 4 == 0:
                answer = door.request("POST", "/v1/memory/facts", {"text": fact, "key": f"locker_{turn}"})
                assert answer.status_code in (200, 503), answer.text
                if answer.is_success:
                    self.saved.add(fact)

    def check(self) -> None:
        """The next turn brings along those that the store missed."""

        def caught_up() -> bool:
            self.step()
            return self.statuses[-1] == "on" and self.history in transcripts(self.user)

        wait_for(caught_up, 30)
        assert transcripts(self.user) == [self.history]
        facts = [each["text"] for each in self.user.memory("GET", "/facts?limit=1000")["data"]]
        assert self.saved <= set(facts) and len(facts) == len(set(facts))


class Traffic:
    """On leaving the block, checks that each turn and each acknowledged fact is stored exactly once."""

    def __init__(self, products: list, key: str, users: int = 4) -> None:
        names = [products[0].user().name for _ in range(users)]
        self.talkers = [Talker([each.user(name, key=key) for each in products]) for name in names]
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(users)

    def __enter__(self) -> "Traffic":
        self._running = [self._pool.submit(self._talk, each) for each in self.talkers]
        self.wait_until("on")
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for running, talker in zip(self._running, self.talkers, strict=True):
            running.result()
            if not failure:
                talker.check()

    def wait_until(self, status: str) -> None:
        """Until each user has begun a turn from now on that had this status."""
        seen = [len(each.statuses) + 1 for each in self.talkers]

        def reached() -> bool:
            for running in self._running:
                if running.done():
                    running.result()
            return all(status in each.statuses[at:] for each, at in zip(self.talkers, seen, strict=True))

        wait_for(reached)

    def _talk(self, talker: Talker) -> None:
        while not self._stop.wait(0.03):
            talker.step()
