"""The small networks that label what the encoder has read. `python -m prompt_layers.language.fitting` fits them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self

import numpy as np

from prompt_layers.language.encoder.model import Floats

Name = Literal["cuts", "kind", "subject", "sensitive", "keep", "relation"]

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
        hidden = np.maximum((features - self.mean) / self.scale @ self.hidden + self.hidden_bias, 0)
        scores = hidden @ self.output + self.output_bias
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)

    def judge(self, features: Floats) -> dict[str, float]:
        return dict(zip(self.labels, self.probabilities(features).tolist(), strict=True))

    def save(self, name: Name) -> None:
        np.savez_compressed(
            WEIGHTS / f"{name}.npz",
            labels=np.array(self.labels),
            mean=self.mean,
            scale=self.scale,
            hidden=self.hidden.astype(np.float16),
            hidden_bias=self.hidden_bias,
            output=self.output,
            output_bias=self.output_bias,
        )

    @classmethod
    def read(cls, name: Name) -> Self:
        with np.load(WEIGHTS / f"{name}.npz") as file:
            arrays = {key: file[key].astype(np.float32) for key in file if key != "labels"}
            return cls(tuple(file["labels"].tolist()), **arrays)


@cache
def classifier(name: Name) -> Classifier:
    return Classifier.read(name)
