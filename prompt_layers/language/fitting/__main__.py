"""Fits the classifiers, writes their weights, and prints how they do on the examples that were held out."""

import argparse

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.classifiers import relation_classifier
from prompt_layers.language.encoder.loading import load_encoder
from prompt_layers.language.encoder.model import Encoder
from prompt_layers.language.fitting import report
from prompt_layers.language.fitting.lessons import lessons
from prompt_layers.language.fitting.network import fit
from prompt_layers.language.fitting.rows import relation_rows

_PARTS = ("tagger", "relation")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m prompt_layers.language.fitting", description=__doc__)
    parser.add_argument("--only", choices=_PARTS, help="fit only this; the relation uses the tagger's labels")
    parser.add_argument("--show", action="store_true", help="list the held-out examples that are labelled wrongly")
    parser.add_argument("--passes", type=int, default=10, help="over the examples, for the tagger")
    arguments = parser.parse_args()
    if arguments.only != "relation":
        _fit_tagger(load_encoder(), arguments.passes, arguments.show)
    if arguments.only != "tagger":
        _fit_relation(load_encoder(), arguments.show)


def _fit_tagger(encoder: Encoder, passes: int, show: bool) -> None:
    from prompt_layers.language.fitting.tagger_network import fit_tagger

    fit_tagger(list(lessons(encoder)), passes).save()
    report.report_labels(Analyzer(encoder), show)
    report.report_marks(Analyzer(encoder), show)


def _fit_relation(encoder: Encoder, show: bool) -> None:
    rows = relation_rows(encoder)
    fit([row for row in rows if not row.held_out]).save()
    outcomes = []
    for row in rows:
        if row.held_out:
            chances = relation_classifier().judge(row.features)
            outcomes.append((row.text, row.label, max(chances, key=chances.__getitem__)))
    report.report("relation", outcomes, show)


if __name__ == "__main__":
    main()
