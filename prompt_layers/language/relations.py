"""Whether two statements say the same, the newer ends the older, or both hold."""

import re
from typing import Literal

import numpy as np

from prompt_layers.language.analysis import LASTING_KINDS, Clause
from prompt_layers.language.classifiers import relation_classifier
from prompt_layers.language.encoder.model import WIDTH, Floats
from prompt_layers.language.keywords import content_terms, names
from prompt_layers.language.subjects import group_of
from prompt_layers.language.words import terms

Relation = Literal["same", "replaces", "both"]

_SAME = 0.85
_REPLACES = 0.75
_REPLACES_ONE = 0.7
_REPLACES_ONE_BY_CHANGE = 0.5
_TWO_HOMES = 0.4
_ONE_AT_A_TIME = frozenset({"age", "home", "housing", "employer", "occupation", "partner", "diet"})
_ENDED_BY_THEIR_LIKE = frozenset({"name", "answers"})
"""No news about home, work or food ends a name, or a wish about answers."""
_MAY_REPLACE = 0.1
_SAME_MATTER_TERMS = 2
_DATE = re.compile(r"(?: (?:on|in|in the week of|since|from|until))? \d{4}-\d\d(?:-\d\d)?\b(?!-)")
_NUMBER = re.compile(r"\d+")


def relate(older: Clause, newer: Clause) -> Relation:
    """In doubt, both hold."""
    chance = relation_classifier().judge(pair_features(older, newer))
    if _is_break_up(older, newer):
        return "replaces"
    can_end = older.subject not in _ENDED_BY_THEIR_LIKE or newer.subject == older.subject or newer.kind == "wish"
    if can_end and chance["replaces"] > _least_to_replace(older, newer):
        return "replaces"
    only_one_ends = (older.kind == "end") != (newer.kind == "end")
    if chance["same"] > _SAME and not only_one_ends:
        return "same"
    return "replaces" if _names_another_town(older, newer) and chance["both"] < _TWO_HOMES else "both"


def _names_another_town(older: Clause, newer: Clause) -> bool:
    """Only their last words differ, as in "Ich wohne in Ulm" and "… Kiel". Two towns look alike to the encoder."""
    older_start, newer_start = (each.text.casefold().rpartition(" ")[0] for each in (older, newer))
    return bool(older_start) and older_start == newer_start and older.subject == newer.subject == "home"


def _least_to_replace(older: Clause, newer: Clause) -> float:
    if older.subject not in _ONE_AT_A_TIME:
        return _REPLACES
    is_news = newer.kind in ("change", "end") and group_of(newer.subject) == group_of(older.subject)
    return _REPLACES_ONE_BY_CHANGE if is_news else _REPLACES_ONE


def undated(text: str) -> str:
    """Without the dates that were written into a fact. People do not type them so, and they mislead the tagger."""
    return _DATE.sub("", text)


def _is_break_up(older: Clause, newer: Clause) -> bool:
    """It ends whatever calls that person the user's partner, however little else the two statements share."""
    same_person = content_terms(older.text) & content_terms(newer.text)
    return (
        older.subject == newer.subject == "partner"
        and (older.kind, newer.kind) == ("fact", "end")
        and bool(same_person)
    )


def may_replace(older: Clause, newer: Clause) -> bool:
    """For a second opinion on a model's claim, which only has to be possible."""
    chance = relation_classifier().judge(pair_features(older, newer))["replaces"]
    shared = content_terms(older.text) & content_terms(newer.text)
    return chance > _MAY_REPLACE or len(shared) >= _SAME_MATTER_TERMS


def adds_detail(text: str, other: str) -> bool:
    """`text` has a name or a number that `other` lacks."""
    return not names(text) <= set(terms(other))


def pair_features(older: Clause, newer: Clause) -> Floats:
    old_layers = older.features.reshape(-1, WIDTH)
    new_layers = newer.features.reshape(-1, WIDTH)
    old_layers = old_layers / np.linalg.norm(old_layers, axis=1, keepdims=True)
    new_layers = new_layers / np.linalg.norm(new_layers, axis=1, keepdims=True)
    old_subjects = np.array(list(older.subjects.values()))
    new_subjects = np.array(list(newer.subjects.values()))
    shared_subjects = np.sqrt(old_subjects * new_subjects)
    old_terms = content_terms(older.text)
    new_terms = content_terms(newer.text)
    old_numbers = set(_NUMBER.findall(older.text))
    new_numbers = set(_NUMBER.findall(newer.text))
    likeness = [
        shared_subjects.sum(),
        len(old_terms & new_terms) / max(len(old_terms), 1),
        len(old_terms & new_terms) / max(len(new_terms), 1),
        bool(old_numbers and new_numbers and old_numbers != new_numbers),
        np.log(len(newer.text) + 1) - np.log(len(older.text) + 1),
    ]
    kinds = [each.kinds[kind] for each in (older, newer) for kind in LASTING_KINDS]
    by_change = shared_subjects * (newer.kinds["change"] + newer.kinds["end"])
    few = [
        (old_layers * new_layers).sum(axis=1),
        likeness,
        kinds,
        old_subjects,
        new_subjects,
        shared_subjects,
        by_change,
    ]
    many = [old_layers[3], new_layers[2], new_layers[4], np.abs(old_layers[4] - new_layers[4])]
    return np.concatenate([*few, *many]).astype(np.float32)
