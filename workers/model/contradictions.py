"""Asking a model which facts contradict each other, in a way that a weak model cannot abuse."""

import random
from collections.abc import Sequence

from workers.model.client import WorkerModel

Pair = tuple[str, str]

_CONTROLS: dict[Pair, bool] = {
    ("I have never learnt to drive.", "I drive myself to the office every day."): True,
    ("I am an only child.", "My twin and I share a flat."): True,
    ("I drink black coffee at work.", "I get my black coffee from the market."): False,
    ("I keep my bicycle in the cellar.", "My bicycle is red."): False,
    ("I play the piano on Sundays.", "I play the guitar in a band."): False,
    ("My sister lives in Oslo.", "My brother lives in Bergen."): False,
}
"""Pairs whose answer is known. A model that gets one wrong is not believed about the others."""


async def contradicting(model: WorkerModel, pairs: Sequence[Pair], rng: random.Random) -> list[Pair]:
    """Those that the model names twice, the second time turned round and in another order. Raises `NoAnswer`."""
    suspects = await _judge(model, pairs, rng)
    if not suspects:
        return []
    confirmed = await _judge(model, [(second, first) for first, second in suspects], rng)
    return [(first, second) for second, first in confirmed]


async def _judge(model: WorkerModel, pairs: Sequence[Pair], rng: random.Random) -> list[Pair]:
    asked = [*pairs, *_CONTROLS]
    rng.shuffle(asked)
    numbers = (await model.ask("workers/contradictions", ("contradictions",), pairs=asked)).get("contradictions")
    if not isinstance(numbers, list):
        return []
    named = {pair for number, pair in enumerate(asked, 1) if number in numbers or str(number) in numbers}
    if any((pair in named) != contradicts for pair, contradicts in _CONTROLS.items()):
        return []
    return [pair for pair in pairs if pair in named]
