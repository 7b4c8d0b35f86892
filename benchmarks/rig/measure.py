"""Latency and throughput. The contenders take short turns, so that the machine's noise meets them all alike."""

import asyncio
import contextlib
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.rig.client import Line, Target, Timing
from benchmarks.rig.talk import Chat, Talk

TURNS = 10
CONNECTIONS = 16


@dataclass(frozen=True, slots=True)
class Case:
    long: bool
    stream: bool

    @property
    def name(self) -> str:
        return f"{'200 messages' if self.long else 'Short'}, {'streamed' if self.stream else 'whole'}"

    def chat(self, talk: Talk) -> Chat:
        """Short: 1 to 19 messages. Long: 191 to 209, after a first request that is not timed."""
        return Chat(talk, stream=self.stream, earlier=188 if self.long else 0, most=209)


@dataclass(frozen=True, slots=True)
class Contender:
    name: str
    targets: Sequence[Target]
    """One for each user."""
    conditions: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    """Holds while this one is measured."""


@dataclass(frozen=True, slots=True)
class Result:
    """Milliseconds: a direct call's own, and what any other contender adds to them."""

    case: str
    contender: str
    median: float
    p99: float
    first_token_median: float
    first_token_p99: float
    requests_a_second: float


async def measure(
    case: Case, contenders: Sequence[Contender], rounds: int, seconds: float, pause: float
) -> list[Result]:
    """The first contender is the direct call. With a `pause` between turns, each meets idle cores and cold caches."""
    talk = Talk(seed=1 + 2 * case.long + case.stream)
    timings: dict[str, list[Timing]] = {each.name: [] for each in contenders}
    rates: dict[str, list[float]] = {each.name: [] for each in contenders}
    for contender in contenders:
        await _throughput(case, contender, talk, seconds)  # warms up pools, caches and Node's compiler
    for number in range(rounds):
        for contender in _rotated(contenders, number):
            timings[contender.name] += await _conversation(case, contender, talk, number, pause)
    for number in range(3):
        for contender in _rotated(contenders, number):
            rates[contender.name].append(await _throughput(case, contender, talk, seconds))

    direct, results = _figures(timings[contenders[0].name]), []
    for contender in contenders:
        own = _figures(timings[contender.name])
        added = own if contender is contenders[0] else [each - base for each, base in zip(own, direct, strict=True)]
        median, p99, first_median, first_p99 = added
        rate = statistics.median(rates[contender.name])
        results.append(Result(case.name, contender.name, median, p99, first_median, first_p99, rate))
    return results


async def warm_up(contender: Contender, seconds: float) -> None:
    """Half of the time with short conversations, and half with long ones."""
    for long in (False, True):
        await _throughput(Case(long, stream=False), contender, Talk(), seconds / 2)


def _rotated(contenders: Sequence[Contender], number: int) -> list[Contender]:
    at = number % len(contenders)
    return [*contenders[at:], *contenders[:at]]


def _figures(timings: Sequence[Timing]) -> list[float]:
    series = ([each.last_byte for each in timings], [each.first_token for each in timings])
    return [statistics.quantiles(values, n=100)[at] for values in series for at in (49, 98)]


async def _conversation(case: Case, contender: Contender, talk: Talk, number: int, pause: float) -> list[Timing]:
    chat, line = case.chat(talk), await Line.to(contender.targets[number % len(contender.targets)])
    with contextlib.closing(line), contender.conditions():
        await line.ask(chat if case.long else case.chat(talk))
        timings = []
        for _ in range(TURNS):
            await asyncio.sleep(pause)
            timings.append(await line.ask(chat))
        # What a gateway does after its last byte must not count towards a rival's request.
        await asyncio.sleep(0.01)
        return timings


async def _throughput(case: Case, contender: Contender, talk: Talk, seconds: float) -> float:
    targets = contender.targets
    lines = [await Line.to(targets[at % len(targets)]) for at in range(CONNECTIONS)]
    chats = [case.chat(talk) for _ in lines]

    async def keep_asking(line: Line, chat: Chat) -> int:
        count = 0
        while time.perf_counter() - began < seconds:
            count += 1
            chat = case.chat(talk) if not case.long and count % TURNS == 0 else chat
            await line.ask(chat, thorough=False)
        return count

    with contender.conditions():
        await asyncio.gather(*map(Line.ask, lines, chats))
        began = time.perf_counter()
        total = sum(await asyncio.gather(*map(keep_asking, lines, chats)))
        rate = total / (time.perf_counter() - began)
    for line in lines:
        line.close()
    await asyncio.sleep(0.1)
    return rate
