"""Fitting a classifier that reads one row of features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from prompt_layers.language.classifiers import Classifier
from prompt_layers.language.encoder.model import WIDTH, Floats


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    features: Floats
    label: str
    held_out: bool


def fit(rows: Sequence[Row], *, size: int, passes: int, penalty: float, damping: float = 2) -> Classifier:
    table = np.stack([row.features for row in rows])
    labels = [row.label for row in rows]
    mean = table.mean(axis=0)
    scale = table.std(axis=0) + 1e-3
    # The encoder's states stand last. Each tells less than a feature before them, and would drown it.
    scale[len(scale) % WIDTH :] *= damping
    table -= mean
    table /= scale
    network = MLPClassifier((size,), alpha=penalty, learning_rate_init=5e-4, max_iter=passes, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(table, labels)
    hidden, output = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    if len(network.classes_) == 2:
        # For two labels scikit-learn gives the second one's score alone.
        output = np.pad(output, ((0, 0), (1, 0)))
        output_bias = np.pad(output_bias, (1, 0))
    return Classifier(tuple(network.classes_.tolist()), mean, scale, hidden, hidden_bias, output, output_bias)
