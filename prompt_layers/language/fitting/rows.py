"""The pairs of statements, as rows of features for the classifier of their relation."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.encoder.model import Encoder
from prompt_layers.language.fitting.examples import read_examples, unmarked
from prompt_layers.language.fitting.network import Row
from prompt_layers.language.fitting.scraps import marks_alone
from prompt_layers.language.keywords import content_terms
from prompt_layers.language.relations import pair_features
from prompt_layers.language.subjects import group_of

_DRAWS = 7_000
_MANY_AT_ONCE = frozenset(
    {"hobbies", "tastes", "traits", "goals", "family", "children", "pets", "health", "project", "languages"}
    | {"tools", "belongings", "services"}
)
_LINKED = ({"home", "housing"}, {"employer", "occupation", "work", "education"})
_ENDED_BY = {
    "home": {("change", "home")},
    "employer": {("change", "employer"), ("end", "employer")},
    "partner": {("end", "partner")},
}
"""For facts of these subjects, nearly any statement of such a kind and subject ends them."""
_SHARE_ENDED = 0.3


class _Stated(NamedTuple):
    text: str
    kind: str
    subject: str


def relation_rows(encoder: Encoder) -> list[Row]:
    analyzer = Analyzer(encoder)

    def row(older: str, newer: str, label: str, held_out: bool) -> Row:
        features = pair_features(analyzer.read(older), analyzer.read(newer))
        return Row(f"{older} => {newer}", features, label, held_out)

    rows = []
    for example in read_examples("pairs"):
        older, newer = example.text.split(" => ")
        rows.append(row(older, newer, example.label, example.held_out))
    for first, second, label in _drawn_pairs(_statements()):
        rows.append(row(first.text, second.text, label, False))
    return rows


def _statements() -> list[_Stated]:
    found = [_Stated(each.text, each.label, each.subject) for each in read_examples("clauses") if not each.held_out]
    for example in read_examples("messages"):
        if not example.held_out:
            found += [_Stated(words, mark.kind, mark.subject) for words, mark in marks_alone(*unmarked(example.text))]
    return [each._replace(subject="answers") if each.kind == "wish" else each for each in found if _is_lasting(each)]


def _is_lasting(stated: _Stated) -> bool:
    return bool(stated.subject) or stated.kind == "wish"


def _drawn_pairs(statements: Sequence[_Stated]) -> Iterator[tuple[_Stated, _Stated, str]]:
    """Most facts that share a group or a word are unrelated, and written pairs seldom show that."""
    by_group = defaultdict(list)
    changes_by_group = defaultdict(list)
    by_term = defaultdict(list)
    by_label = defaultdict(list)
    for each in statements:
        by_group[group_of(each.subject)].append(each)
        by_label[each.kind, each.subject].append(each)
        if each.kind in ("change", "end"):
            changes_by_group[group_of(each.subject)].append(each)
        for term in content_terms(each.text):
            by_term[term].append(each)

    chance = random.Random(0)
    for older in chance.sample(statements, _DRAWS):
        group = group_of(older.subject)
        terms = sorted(content_terms(older.text))
        for beside in (by_group[group], changes_by_group[group], by_term[chance.choice(terms)] if terms else []):
            if beside and _are_unrelated(older, newer := chance.choice(beside)):
                yield older, newer, "both"
        if older.kind == "fact" and older.subject in _ENDED_BY and chance.random() < _SHARE_ENDED:
            yield older, chance.choice(by_label[chance.choice(sorted(_ENDED_BY[older.subject]))]), "replaces"


def _are_unrelated(older: _Stated, newer: _Stated) -> bool:
    if older.subject == newer.subject:
        return older.subject in _MANY_AT_ONCE and not content_terms(older.text) & content_terms(newer.text)
    return not any({older.subject, newer.subject} <= each for each in _LINKED)
