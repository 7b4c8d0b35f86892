"""The small networks that label what the encoder has read. `python -m prompt_layers.language.fitting` fits them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from prompt_layers.language.encoder.model import Floats

Name = Literal["cuts", "clause", "keep", "relation"]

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

    def judge_tokens(self, tokens: Floats) -> dict[str, dict[str, float]]:
        """For a network that reads each token, and then their mean and maximum. Its labels read "question:answer"."""
        hidden = self._hidden(tokens)
        scores = np.concatenate([hidden.mean(axis=0), hidden.max(axis=0) / 2]) @ self.output + self.output_bias
        questions: dict[str, dict[str, float]] = defaultdict(dict)
        for label, score in zip(self.labels, scores.tolist(), strict=True):
            question, answer = label.split(":")
            questions[question][answer] = score
        return {
            question: dict(zip(answers, softmax(np.array(list(answers.values()))).tolist(), strict=True))
            for question, answers in questions.items()
        }

    def _hidden(self, features: Floats) -> Floats:
        return np.asarray(np.maximum((features - self.mean) / self.scale @ self.hidden + self.hidden_bias, 0))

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
        classifier.cache_clear()


@cache
def classifier(name: Name) -> Classifier:
    with np.load(WEIGHTS / f"{name}.npz") as file:
        arrays = {key: file[key].astype(np.float32) for key in file if key != "labels"}
        return Classifier(tuple(file["labels"].tolist()), **arrays)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)
