"""The small network that judges how two statements relate. `python -m prompt_layers.language.fitting` fits it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from prompt_layers.language.encoder.model import Floats

WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True, slots=True)
class Classifier:
    """A network with one hidden layer."""

    labels: tuple[str, ...]
    mean: Floats
    scale: Floats
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def probabilities(self, features: Floats) -> Floats:
        """Of each label, for one row of features or for each of several."""
        return softmax(self._hidden(features) @ self.output + self.output_bias)

    def judge(self, features: Floats) -> dict[str, float]:
        return dict(zip(self.labels, self.probabilities(features).tolist(), strict=True))

    def _hidden(self, features: Floats) -> Floats:
        return np.asarray(np.maximum((features - self.mean) / self.scale @ self.hidden + self.hidden_bias, 0))

    def save(self) -> None:
        np.savez_compressed(
            WEIGHTS / "relation.npz",
            labels=np.array(self.labels),
            mean=self.mean,
            scale=self.scale,
            hidden=self.hidden.astype(np.float16),
            hidden_bias=self.hidden_bias,
            output=self.output,
            output_bias=self.output_bias,
        )
        relation_classifier.cache_clear()


@cache
def relation_classifier() -> Classifier:
    with np.load(WEIGHTS / "relation.npz") as file:
        arrays = {key: file[key].astype(np.float32) for key in file if key != "labels"}
        return Classifier(tuple(file["labels"].tolist()), **arrays)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)
