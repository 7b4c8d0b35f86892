"""The network that reads the encoder's tokens: it cuts clauses, labels them, and marks what is worth keeping.

A projection and a convolution read one sentence, and give the cuts and the labels. So those depend on that sentence
alone. The marks come from a bidirectional LSTM over all sentences of a message, since a lead-in changes what follows.
`fitting/tagger_network.py` is the same network for PyTorch.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language.classifiers import WEIGHTS, softmax
from prompt_layers.language.encoder.model import Floats

CUTS = ("continues", "begins", "joins")
MARKS = ("outside", "first", "inside", "last", "alone", "referent")
"""A token's place in a statement. A referent is a word outside it, without which it makes no sense."""


@dataclass(frozen=True, slots=True)
class Tagger:
    labels: tuple[str, ...]
    """Each reads "question:answer"."""
    weights: dict[str, Floats]
    """By PyTorch's names for them."""

    def read(self, tokens: Floats) -> Floats:
        """A row for each token of one sentence, from which the other methods judge."""
        projected = np.maximum(self._linear("projection", tokens), 0)
        padded = np.pad(projected, ((1, 1), (0, 0)))
        neighbours = np.hstack([padded[:-2], projected, padded[2:]])
        return np.asarray(projected + np.maximum(self._linear("convolution", neighbours), 0))

    def cuts(self, rows: Floats) -> Floats:
        """For each token, the probability of each of `CUTS`."""
        return softmax(self._linear("cuts", rows))

    def label(self, rows: Floats) -> dict[str, dict[str, float]]:
        """For a run of tokens, the probability of each answer to each question."""
        scores = self._linear("labels", np.concatenate([rows.mean(axis=0), rows.max(axis=0) / 2]))
        questions: dict[str, dict[str, float]] = defaultdict(dict)
        for label, score in zip(self.labels, scores.tolist(), strict=True):
            question, answer = label.split(":")
            questions[question][answer] = score
        return {
            question: dict(zip(answers, softmax(np.array(list(answers.values()))).tolist(), strict=True))
            for question, answers in questions.items()
        }

    def marks(self, rows: Floats, layout: Floats) -> Floats:
        """For each token of a message, the probability of each of `MARKS`."""
        given = np.hstack([rows, layout])
        forward = self._lstm("forwards", given)
        backward = self._lstm("backwards", given[::-1])[::-1]
        return softmax(self._linear("marks", np.hstack([rows, forward, backward])))

    def _lstm(self, name: str, rows: Floats) -> Floats:
        bias = self.weights[f"{name}.bias_ih_l0"] + self.weights[f"{name}.bias_hh_l0"]
        recurrent = self.weights[f"{name}.weight_hh_l0"]
        state = np.zeros(recurrent.shape[1], np.float32)
        cell = np.zeros_like(state)
        states = []
        for given in rows @ self.weights[f"{name}.weight_ih_l0"].T + bias:
            gates = (given + recurrent @ state).reshape(4, -1)
            admit, retain, _, emit = (1 + np.tanh(gates / 2)) / 2
            cell = retain * cell + admit * np.tanh(gates[2])
            state = emit * np.tanh(cell)
            states.append(state)
        return np.array(states, np.float32)

    def _linear(self, name: str, rows: Floats) -> Floats:
        return rows @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def save(self) -> None:
        halves: dict[str, NDArray[np.float16]] = {name: each.astype(np.float16) for name, each in self.weights.items()}
        np.savez_compressed(WEIGHTS / "tagger.npz", allow_pickle=False, labels=np.array(self.labels), **halves)
        load_tagger.cache_clear()


@cache
def load_tagger() -> Tagger:
    with np.load(WEIGHTS / "tagger.npz") as file:
        weights = {name: file[name].astype(np.float32) for name in file if name != "labels"}
        return Tagger(tuple(file["labels"].tolist()), weights)
