"""Fitting one classifier."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from prompt_layers.language.classifiers import Classifier
from prompt_layers.language.encoder.model import WIDTH
from prompt_layers.language.fitting.material import Row
from prompt_layers.language.fitting.rows import Recipe


def fit(rows: Sequence[Row], recipe: Recipe) -> Classifier:
    table = np.stack([row.features for row in rows for _ in range(row.weight)])
    labels = [row.label for row in rows for _ in range(row.weight)]
    mean = table.mean(axis=0)
    scale = table.std(axis=0) + 1e-3
    # The encoder's states stand last. Each tells less than a feature before them, and would drown it.
    scale[len(scale) % WIDTH :] *= recipe.damping
    table -= mean
    table /= scale
    network = MLPClassifier(
        (recipe.size,), alpha=recipe.penalty, learning_rate_init=5e-4, max_iter=recipe.passes, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(table, labels)
    hidden, output = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    if len(network.classes_) == 2:
        # For two labels scikit-learn gives the second one's score alone.
        output = np.pad(output, ((0, 0), (1, 0)))
        output_bias = np.pad(output_bias, (1, 0))
    return Classifier(tuple(network.classes_.tolist()), mean, scale, hidden, hidden_bias, output, output_bias)
