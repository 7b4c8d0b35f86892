"""The pairs of statements, as rows of features for the classifier of their relation."""

import random

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.encoder.model import Encoder
from prompt_layers.language.fitting.examples import read_examples
from prompt_layers.language.fitting.network import Row
from prompt_layers.language.relations import pair_features
from prompt_layers.language.subjects import GROUPS

_UNRELATED_PAIRS = 2_000
_MANY_AT_ONCE = frozenset({"hobbies", "tastes", "traits", "goals", "family", "health", "project", "languages"})
_LINKED = ({"home", "housing"}, {"employer", "occupation", "work", "education"})


def relation_rows(encoder: Encoder) -> list[Row]:
    analyzer = Analyzer(encoder)
    rows = []
    for example in read_examples("pairs"):
        older, newer = map(analyzer.read, example.text.split(" => "))
        rows.append(Row(example.text, pair_features(older, newer), example.label, example.held_out))
    # Most facts of one group have nothing to do with each other, and written pairs seldom show that.
    chance = random.Random(0)
    facts = [each for each in read_examples("clauses") if each.subject and not each.held_out]
    for older_example in chance.sample(facts, _UNRELATED_PAIRS):
        beside = next(subjects for subjects in GROUPS.values() if older_example.subject in subjects)
        newer_example = chance.choice([each for each in facts if each.subject in beside])
        subjects = {older_example.subject, newer_example.subject}
        if subjects <= _MANY_AT_ONCE or (len(subjects) == 2 and not any(subjects <= each for each in _LINKED)):
            row = pair_features(analyzer.read(older_example.text), analyzer.read(newer_example.text))
            rows.append(Row(f"{older_example.text} => {newer_example.text}", row, "both", held_out=False))
    return rows
