"""Fitting the network that labels a clause. It reads tokens, which scikit-learn's networks cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language.classifiers import Classifier, softmax
from prompt_layers.language.encoder.model import Floats

_SIZE = 256
_BATCH = 64
_RATE = 2e-3
_WARM_UP_STEPS = 50
_DECAY = 0.05
_INPUT_DROPOUT = 0.2
_DROPOUT = 0.3
_SMOOTHING = 0.03


@dataclass(frozen=True, slots=True)
class TokenRow:
    text: str
    tokens: NDArray[np.float16]
    answers: dict[str, str]
    """By question. One that is left out teaches nothing."""
    held_out: bool


def fit_tokens(rows: Sequence[TokenRow], passes: int) -> Classifier:
    """By AdamW, at a rate that falls to nothing."""
    chance = np.random.default_rng(0)
    labels = tuple(sorted({f"{question}:{answer}" for row in rows for question, answer in row.answers.items()}))
    sample = np.concatenate([row.tokens for row in rows[::20]]).astype(np.float32)
    width = sample.shape[1]
    weights = [
        chance.standard_normal((width, _SIZE), np.float32) / np.float32(2 * width**0.5),
        np.zeros(_SIZE, np.float32),
        np.zeros((2 * _SIZE, len(labels)), np.float32),
        np.zeros(len(labels), np.float32),
    ]
    network = Classifier(labels, sample.mean(axis=0), sample.std(axis=0) + 0.01, *weights)

    orders = [chance.permutation(len(rows)) for _ in range(passes)]
    batches = [order[start : start + _BATCH] for order in orders for start in range(0, len(rows), _BATCH)]
    means = [np.zeros_like(each) for each in weights]
    squares = [np.zeros_like(each) for each in weights]
    for step, batch in enumerate(batches, 1):
        rate = _RATE * min(step / _WARM_UP_STEPS, 1) * (1 - step / len(batches))
        gradients = _gradients(network, [rows[number] for number in batch], chance)
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * (_DECAY * weight + mean / (np.sqrt(square) + 1e-8))
    return network


def _gradients(network: Classifier, rows: Sequence[TokenRow], chance: np.random.Generator) -> list[Floats]:
    """The first half is `Classifier.judge_tokens` for many rows, with dropout."""
    lengths = np.array([len(row.tokens) for row in rows])
    starts = lengths.cumsum() - lengths
    counts = lengths[:, None].astype(np.float32)
    tokens = np.concatenate([row.tokens for row in rows]).astype(np.float32)
    tokens -= network.mean
    tokens *= _dropout(network.scale.shape, _INPUT_DROPOUT, chance) / network.scale
    hidden = np.maximum(tokens @ network.hidden + network.hidden_bias, 0)
    peaks = np.maximum.reduceat(hidden, starts)
    kept = _dropout((len(rows), 2 * _SIZE), _DROPOUT, chance)
    pooled = np.hstack([np.add.reduceat(hidden, starts) / counts, peaks / 2], dtype=np.float32) * kept

    errors = _errors(pooled @ network.output + network.output_bias, rows, network.labels) / len(rows)
    to_means, to_peaks = np.hsplit(errors @ network.output.T * kept, 2)
    is_peak = hidden == np.repeat(peaks, lengths, axis=0)
    to_hidden = np.repeat(to_means / counts, lengths, axis=0) + np.repeat(to_peaks / 2, lengths, axis=0) * is_peak
    to_hidden *= hidden > 0
    return [tokens.T @ to_hidden, to_hidden.sum(axis=0), pooled.T @ errors, errors.sum(axis=0)]


def _errors(scores: Floats, rows: Sequence[TokenRow], labels: Sequence[str]) -> Floats:
    errors = np.zeros_like(scores)
    for question in {label.partition(":")[0] for label in labels}:
        columns = [number for number, label in enumerate(labels) if label.startswith(f"{question}:")]
        probabilities = softmax(scores[:, columns])
        for number, row in enumerate(rows):
            if question in row.answers:
                errors[number, columns] = probabilities[number] - _SMOOTHING / len(columns)
                errors[number, labels.index(f"{question}:{row.answers[question]}")] -= 1 - _SMOOTHING
    return errors


def _dropout(shape: tuple[int, ...], share: float, chance: np.random.Generator) -> Floats:
    return np.asarray((chance.random(shape, np.float32) > share) / (1 - share), np.float32)
