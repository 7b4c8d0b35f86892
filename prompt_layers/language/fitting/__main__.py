"""Fits the classifiers, writes their weights, and prints how they do on the examples that were held out."""

import argparse
from typing import get_args

import numpy as np
from sklearn.metrics import classification_report

from prompt_layers.language.classifiers import Name, classifier
from prompt_layers.language.encoder.loading import load_encoder
from prompt_layers.language.fitting.fit import fit
from prompt_layers.language.fitting.material import Material
from prompt_layers.language.fitting.rows import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m prompt_layers.language.fitting", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=get_args(Name), default=get_args(Name), help="fit only these")
    parser.add_argument("--show", action="store_true", help="list the held-out examples that are labelled wrongly")
    arguments = parser.parse_args()

    material = Material(load_encoder())
    for recipe in RECIPES:
        name = recipe.name
        if name not in arguments.only:
            continue
        rows = recipe.rows(material)
        fit([row for row in rows if not row.held_out], recipe).save(name)
        classifier.cache_clear()

        fitted = classifier(name)
        held_out = [row for row in rows if row.held_out]
        best = fitted.probabilities(np.stack([row.features for row in held_out])).argmax(axis=1)
        found = [fitted.labels[number] for number in best]
        print(f"{name}: fitted on {len(rows) - len(held_out)}, and scored on {len(held_out)} others")
        print(classification_report([row.label for row in held_out], found, zero_division=0), flush=True)
        for row, label in zip(held_out, found, strict=True):
            if arguments.show and label != row.label:
                print(f"  {row.label}, taken for {label}: {row.text}")


if __name__ == "__main__":
    main()
