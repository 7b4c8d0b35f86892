"""The examples as rows of features, for each classifier."""

import random
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from prompt_layers.language import features, speech
from prompt_layers.language.analysis import LASTING_KINDS, Sentence
from prompt_layers.language.analyzer import labelled
from prompt_layers.language.classifiers import Name
from prompt_layers.language.encoder.model import Encoding, Floats
from prompt_layers.language.fitting.examples import Example, read_examples, unmarked
from prompt_layers.language.fitting.material import Material, Row
from prompt_layers.language.fitting.run_ons import run_ons
from prompt_layers.language.relations import pair_features
from prompt_layers.language.rules import plain
from prompt_layers.language.subjects import GROUPS

_RUN_ONS = 6_000
_UNRELATED_PAIRS = 2_000
_MANY_AT_ONCE = frozenset({"hobbies", "tastes", "traits", "goals", "family", "health", "project", "languages"})
_LINKED = ({"home", "housing"}, {"employer", "occupation", "work", "education"})
_NEVER_SENSITIVE = frozenset(
    {"name", "age", "home", "housing", "employer", "occupation", "work", "education", "pets", "diet", "vehicle"}
    | {"belongings", "tools", "project", "languages", "money", "services", "hobbies", "tastes"}
)


def _cut_rows(material: Material) -> list[Row]:
    rows = []
    for held_out in (False, True):
        clauses = [each for each in material.clauses if each.held_out == held_out]
        for run_on in run_ons(clauses, read_examples("joints"), _RUN_ONS // 10 if held_out else _RUN_ONS):
            for start, row in _words(material.encoder.encode(run_on.text)):
                text = f"{run_on.text[:start]}|{run_on.text[start:]}"
                rows.append(Row(text, row, run_on.label_at(start), held_out))
    for example in read_examples("messages"):
        message, marks = unmarked(example.text)
        for sentence in speech.own_sentences(message) if marks else ():
            view = plain(sentence.text).rstrip(features.EDGE)
            for start, row in _words(material.encoder.encode(view)):
                # Only inside a mark is it known where a clause begins.
                for span in (span for span in marks if sentence.start + start in span):
                    label = "begins" if sentence.start + start == span.start else "continues"
                    rows.append(Row(f"{view[:start]}|{view[start:]}", row, label, example.held_out))
    return rows


def _words(encoding: Encoding) -> Iterator[tuple[int, Floats]]:
    starts = features.word_starts(encoding)
    for token, row in zip(starts, features.of_words(encoding, starts), strict=True):
        start = encoding.spans[token][0]
        yield start + encoding.text[start : start + 1].isspace(), row


def _kind_rows(material: Material) -> list[Row]:
    return [material.row(each, each.label, 2 if each.label == "role" else 1) for each in material.clauses]


def _kind_rows_with_messages(material: Material) -> list[Row]:
    """A mark tells only whether a clause lasts. Which kind it is, the classifier of the first round says."""
    rows = _kind_rows(material)
    for each in material.cut_messages:
        if not _teaches_context(each.example):
            kinds = each.clause.kinds
            kind = max((kind for kind in kinds if (kind in LASTING_KINDS) == each.is_marked), key=kinds.__getitem__)
            rows.append(Row(each.clause.text, each.clause.features, kind, each.example.held_out))
    return rows


def _teaches_context(example: Example) -> bool:
    """A third of the messages is kept from `kind`, so that `keep` learns how far to trust it on new ones."""
    return zlib.crc32(example.text.encode()) % 3 == 0


def _subject_rows(material: Material) -> list[Row]:
    return [material.row(each, each.subject) for each in (*material.clauses, *material.marked()) if each.subject]


def _sensitive_rows(material: Material) -> list[Row]:
    rows = [material.row(each, each.label, 2) for each in read_examples("sensitive")]
    facts = (*material.clauses, *material.marked())
    harmless = [each for each in facts if each.subject in _NEVER_SENSITIVE or each.label == "wish"]
    harmless += [each for each in material.clauses if each.label in ("request", "other", "frame")][::3]
    return rows + [material.row(each, "none") for each in harmless]


def _keep_rows(material: Material) -> list[Row]:
    rows = []
    for each in material.cut_messages:
        if _teaches_context(each.example) or each.example.held_out:
            row = features.in_context([_relabelled(one) for one in each.sentences], each.number, each.place)
            text = f"{each.clause.text}  <-  {each.example.text}"
            rows.append(Row(text, row, "keep" if each.is_marked else "drop", each.example.held_out))
    for example in material.clauses:
        if example.held_out:  # from `kind`, so they show how far to trust it on a message of one clause
            clause = material.clause(example.text)
            row = features.in_context([Sentence(example.text, 0, clause, (clause,))], 0, 0)
            rows.append(Row(example.text, row, "keep" if example.label in LASTING_KINDS else "drop", held_out=False))
    return rows


def _relabelled(sentence: Sentence) -> Sentence:
    clauses = tuple(labelled(each.text, each.features) for each in sentence.clauses)
    return replace(sentence, whole=labelled(sentence.text, sentence.whole.features), clauses=clauses)


def _relation_rows(material: Material) -> list[Row]:
    rows = []
    for example in read_examples("pairs"):
        older, newer = map(material.clause, example.text.split(" => "))
        rows.append(Row(example.text, pair_features(older, newer), example.label, example.held_out))
    # Most facts of one group have nothing to do with each other, and written pairs seldom show that.
    chance = random.Random(0)
    facts = [each for each in material.clauses if each.subject and not each.held_out]
    for older_example in chance.sample(facts, _UNRELATED_PAIRS):
        beside = next(subjects for subjects in GROUPS.values() if older_example.subject in subjects)
        newer_example = chance.choice([each for each in facts if each.subject in beside])
        subjects = {older_example.subject, newer_example.subject}
        if subjects <= _MANY_AT_ONCE or (len(subjects) == 2 and not any(subjects <= each for each in _LINKED)):
            row = pair_features(material.clause(older_example.text), material.clause(newer_example.text))
            rows.append(Row(f"{older_example.text} => {newer_example.text}", row, "both", held_out=False))
    return rows


@dataclass(frozen=True, slots=True)
class Recipe:
    name: Name
    rows: Callable[[Material], list[Row]]
    size: int
    """Of the hidden layer."""
    passes: int
    damping: float = 2
    penalty: float = 0.2


RECIPES = (
    Recipe("cuts", _cut_rows, 96, 5),
    Recipe("kind", _kind_rows, 128, 8),
    Recipe("kind", _kind_rows_with_messages, 256, 14),
    Recipe("subject", _subject_rows, 192, 25, penalty=0.5),
    Recipe("sensitive", _sensitive_rows, 96, 10),
    Recipe("keep", _keep_rows, 32, 150, penalty=1),
    Recipe("relation", _relation_rows, 96, 40, damping=6, penalty=0.5),
)
"""The later ones use the labels of the earlier."""
