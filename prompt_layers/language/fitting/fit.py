"""Fitting each classifier on its examples, and scoring it on the tenth that is held out."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from prompt_layers.language import features
from prompt_layers.language.classifiers import Classifier, Name
from prompt_layers.language.encoder.model import Encoder, Floats
from prompt_layers.language.fitting.examples import Example, read_examples
from prompt_layers.language.fitting.run_ons import run_ons

_RUN_ONS = 7_000
_NEVER_SENSITIVE = frozenset(
    {"name", "age", "home", "housing", "employer", "occupation", "work", "education", "pets", "diet", "vehicle"}
    | {"belongings", "tools", "project", "languages", "money", "services", "hobbies", "tastes"}
)


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    features: Floats
    label: str
    held_out: bool


class Material:
    """The examples as rows of features. Each text is encoded once."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._features: dict[str, Floats] = {}

    @cached_property
    def clauses(self) -> list[Example]:
        return read_examples("clauses")

    def features(self, text: str) -> Floats:
        spelling = features.spelling(text)
        if spelling not in self._features:
            self._features[spelling] = features.of_clause(self.encoder.encode(spelling))
        return self._features[spelling]

    def row(self, example: Example, label: str) -> Row:
        return Row(example.text, self.features(example.text), label, example.held_out)


def _cut_rows(material: Material) -> list[Row]:
    rows = []
    for held_out in (False, True):
        clauses = [each for each in material.clauses if each.held_out == held_out]
        for run_on in run_ons(clauses, read_examples("joints"), _RUN_ONS // 10 if held_out else _RUN_ONS):
            encoding = material.encoder.encode(run_on.text)
            starts = features.word_starts(encoding)
            for token, row in zip(starts, features.of_words(encoding, starts), strict=True):
                start = encoding.spans[token][0]
                start += run_on.text[start].isspace()
                label = run_on.label_at(start)
                is_inside_phrase = label == "continues" and run_on.text[start - 2].isalpha() and token % 2
                if held_out or not is_inside_phrase:  # Half of these are enough, and halve the time.
                    rows.append(Row(f"{run_on.text[:start]}|{run_on.text[start:]}", row, label, held_out))
    return rows


def _kind_rows(material: Material) -> list[Row]:
    return [material.row(each, each.label) for each in material.clauses]


def _subject_rows(material: Material) -> list[Row]:
    return [material.row(each, each.subject) for each in material.clauses if each.subject]


def _sensitive_rows(material: Material) -> list[Row]:
    rows = [material.row(each, each.label) for each in read_examples("sensitive")]
    harmless = [each for each in material.clauses if each.subject in _NEVER_SENSITIVE or each.label == "wish"]
    harmless += [each for each in material.clauses if each.label in ("request", "other", "frame")][::3]
    return rows + [material.row(each, "none") for each in harmless]


ROWS: dict[Name, tuple[Callable[[Material], list[Row]], int, int]] = {
    "cuts": (_cut_rows, 96, 5),
    "kind": (_kind_rows, 256, 14),
    "subject": (_subject_rows, 192, 20),
    "sensitive": (_sensitive_rows, 96, 14),
}
"""How each one's rows are made, the size of its hidden layer, and its passes over the rows. Later ones use earlier."""


def fit(rows: Sequence[Row], size: int, passes: int) -> Classifier:
    table = np.stack([row.features for row in rows])
    mean = table.mean(axis=0)
    scale = 2 * table.std(axis=0) + 1e-3
    table -= mean
    table /= scale
    network = MLPClassifier((size,), alpha=0.2, learning_rate_init=5e-4, max_iter=passes, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(table, [row.label for row in rows])
    hidden, output = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    return Classifier(tuple(network.classes_.tolist()), mean, scale, hidden, hidden_bias, output, output_bias)
