"""The examples as rows of features, for each classifier."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from prompt_layers.language import features, speech
from prompt_layers.language.analysis import LASTING_KINDS, Clause, Sentence
from prompt_layers.language.analyzer import Analyzer, labelled
from prompt_layers.language.classifiers import Name
from prompt_layers.language.encoder.model import Encoder, Encoding, Floats
from prompt_layers.language.fitting.examples import Example, read_examples, unmarked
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


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    features: Floats
    label: str
    held_out: bool
    weight: int = 1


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

    def clause(self, text: str) -> Clause:
        return labelled(text, self.features(text))

    def row(self, example: Example, label: str, weight: int = 1) -> Row:
        return Row(example.text, self.features(example.text), label, example.held_out, weight)

    def marked(self) -> Iterator[Example]:
        """The marked parts of the messages, as examples of facts."""
        for each in read_examples("messages"):
            message, marks = unmarked(each.text)
            for span, subject in marks.items():
                if subject != "answers":
                    yield Example(message[span.start : span.stop], "fact", subject, each.language)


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
    for example in material.clauses:
        clause = material.clause(example.text)
        alone = [Sentence(example.text, 0, clause, (clause,))]
        label = "keep" if example.label in LASTING_KINDS else "drop"
        rows.append(Row(example.text, features.in_context(alone, 0, 0), label, example.held_out))
    analyzer = Analyzer(material.encoder)
    for example in read_examples("messages"):
        message, marks = unmarked(example.text)
        sentences = analyzer.sentences(message)
        for number, sentence in enumerate(sentences):
            for place, clause in enumerate(sentence.clauses):
                span = range(sentence.start + clause.start, sentence.start + clause.end)
                if verdict := _overlap_label(span, marks):
                    row = features.in_context(sentences, number, place)
                    rows.append(Row(f"{clause.text}  <-  {message}", row, verdict, example.held_out))
    return rows


def _overlap_label(clause: range, marks: Iterable[range]) -> str | None:
    """None where the clause is only in part a marked statement."""
    shared = sum(len(range(max(clause.start, mark.start), min(clause.stop, mark.stop))) for mark in marks)
    if shared >= 0.7 * len(clause):
        return "keep"
    return None if shared else "drop"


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
    rows: Callable[[Material], list[Row]]
    size: int
    """Of the hidden layer."""
    passes: int
    damping: float = 2
    penalty: float = 0.2


RECIPES: dict[Name, Recipe] = {
    "cuts": Recipe(_cut_rows, 96, 5),
    "kind": Recipe(_kind_rows, 256, 14),
    "subject": Recipe(_subject_rows, 192, 25, penalty=0.5),
    "sensitive": Recipe(_sensitive_rows, 96, 10),
    "keep": Recipe(_keep_rows, 192, 12, damping=3),
    "relation": Recipe(_relation_rows, 96, 40, damping=6, penalty=0.5),
}
"""The later ones use the labels of the earlier."""
