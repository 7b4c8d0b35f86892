"""Fits the classifiers, writes their weights, and prints how they do on the examples that were held out."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from sklearn.metrics import classification_report

from prompt_layers.language.classifiers import Name, classifier
from prompt_layers.language.encoder.loading import cache_folder, load_encoder
from prompt_layers.language.fitting import rows
from prompt_layers.language.fitting.material import RememberingEncoder
from prompt_layers.language.fitting.network import Row, fit
from prompt_layers.language.fitting.token_network import fit_tokens

Outcome = tuple[str, str, str]
"""An example, its label, and the classifier's."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m prompt_layers.language.fitting", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=get_args(Name), default=get_args(Name), help="fit only these")
    parser.add_argument("--show", action="store_true", help="list the held-out examples that are labelled wrongly")
    arguments = parser.parse_args()

    plain_encoder = load_encoder()
    encoder = RememberingEncoder(cache_folder())
    # Each uses the ones before it.
    if "cuts" in arguments.only:
        _report("cuts", _fit_rows("cuts", rows.cut_rows(plain_encoder), size=96, passes=5, penalty=0.2), arguments.show)
    if "clause" in arguments.only:
        for question, outcomes in _fit_clause(encoder).items():
            _report(question, outcomes, arguments.show)
    if "keep" in arguments.only:
        _report("keep", _fit_rows("keep", rows.keep_rows(encoder), size=16, passes=200, penalty=3), arguments.show)
    if "relation" in arguments.only:
        outcomes = _fit_rows("relation", rows.relation_rows(encoder), size=96, passes=40, penalty=0.5, damping=6)
        _report("relation", outcomes, arguments.show)


def _fit_rows(name: Name, every: Sequence[Row], **options: Any) -> list[Outcome]:
    fit([row for row in every if not row.held_out], **options).save(name)
    outcomes = []
    for row in every:
        if row.held_out:
            chances = classifier(name).judge(row.features)
            outcomes.append((row.text, row.label, max(chances, key=chances.__getitem__)))
    return outcomes


def _fit_clause(encoder: RememberingEncoder) -> dict[str, list[Outcome]]:
    written = rows.clause_rows(encoder)
    fit_tokens([row for row in written if not row.held_out], passes=2).save("clause")
    every = written + rows.message_rows(encoder)
    fit_tokens([row for row in every if not row.held_out], passes=9).save("clause")
    outcomes = defaultdict(list)
    for row in written:
        if row.held_out:
            chances = classifier("clause").judge_tokens(row.tokens.astype(np.float32))
            for question, answer in row.answers.items():
                found = max(chances[question], key=chances[question].__getitem__)
                outcomes[question].append((row.text, answer, found))
    return outcomes


def _report(name: str, outcomes: Sequence[Outcome], show: bool) -> None:
    _, labels, found = zip(*outcomes, strict=True)
    print(f"{name}, on {len(outcomes)} examples that were held out")
    print(classification_report(labels, found, zero_division=0), flush=True)
    for text, label, guess in outcomes:
        if show and guess != label:
            print(f"  {label}, taken for {guess}: {text}")


if __name__ == "__main__":
    main()
