"""Fitting a classifier that reads one row of features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from prompt_layers.language.classifiers import Classifier
from prompt_layers.language.encoder.model import WIDTH, Floats

_SIZE = 96
_PASSES = 24
_PENALTY = 0.5
_DAMPING = 4


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    features: Floats
    label: str
    held_out: bool


def fit(rows: Sequence[Row]) -> Classifier:
    table = np.stack([row.features for row in rows])
    labels = [row.label for row in rows]
    mean = table.mean(axis=0)
    scale = table.std(axis=0) + 1e-3
    # The encoder's states stand last. Each tells less than a feature before them, and would drown it.
    scale[len(scale) % WIDTH :] *= _DAMPING
    table -= mean
    table /= scale
    network = MLPClassifier((_SIZE,), alpha=_PENALTY, learning_rate_init=5e-4, max_iter=_PASSES, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(table, labels)
    hidden, output = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    return Classifier(tuple(network.classes_.tolist()), mean, scale, hidden, hidden_bias, output, output_bias)
