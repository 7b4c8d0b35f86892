"""The examples as lessons for the tagger: encoded tokens, with what each of them and each clause should be called."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language import features
from prompt_layers.language.analysis import LASTING_KINDS
from prompt_layers.language.encoder.model import Encoder, Encoding, Floats
from prompt_layers.language.fitting.examples import Mark, read_examples, unmarked
from prompt_layers.language.fitting.run_ons import RunOn, run_ons
from prompt_layers.language.fitting.scraps import marks_alone, scraps_of
from prompt_layers.language.tagger import CUTS, MARKS

UNKNOWN = -1

_RUN_ONS = 7_000
_SENSITIVE_RUN_ONS = 1_200
_PLAIN_KINDS = ("event", "moment", "request", "other")
_PASSING_KINDS = (*_PLAIN_KINDS, "frame", "role")
_WORDS_OF_A_CLAUSE = 4
"""A shorter mark may be only a phrase, which begins no clause."""
_NEVER_SENSITIVE = frozenset(
    {"name", "age", "home", "housing", "employer", "occupation", "work", "education", "pets", "diet", "vehicle"}
    | {"belongings", "tools", "project", "languages", "money", "services", "hobbies", "tastes"}
)


@dataclass(frozen=True, slots=True)
class Labelled:
    rows: slice
    answers: dict[str, tuple[str, ...]]
    """For each question, the answers of which one is right. A question that is left out teaches nothing."""


@dataclass(frozen=True, slots=True)
class Lesson:
    tokens: NDArray[np.float16]
    is_first: NDArray[np.bool_]
    """Whether a row begins a sentence."""
    layout: Floats
    cuts: NDArray[np.int64]
    marks: NDArray[np.int64]
    """For each token, its place in `CUTS` and in `MARKS`, or `UNKNOWN`."""
    labelled: list[Labelled]


def lessons(encoder: Encoder) -> Iterator[Lesson]:
    """All but the examples that are held out."""
    clauses = [each for each in read_examples("clauses") if not each.held_out]
    sensitive = [each for each in read_examples("sensitive") if not each.held_out]
    joints = read_examples("joints")
    for example in clauses + sensitive:
        text = features.spelling(example.text)
        yield _of_run_on(encoder, RunOn(text, {range(len(text)): example}))
    mixed = sensitive + random.Random(0).sample(clauses, len(sensitive))
    mixed = [each for each in mixed if each.language != "mixed"]
    for run_on in (*run_ons(clauses, joints, _RUN_ONS), *run_ons(mixed, joints, _SENSITIVE_RUN_ONS)):
        yield _of_run_on(encoder, run_on)
    for example in read_examples("messages"):
        if not example.held_out:
            message, marked = unmarked(example.text)
            yield from _of_message(encoder, message, marked, is_fiction="fiction" in example.file)
            for words, mark in marks_alone(message, marked):
                yield _of_words(encoder, words, _answers(mark.kind, mark.subject))


def _of_words(encoder: Encoder, words: str, answers: dict[str, tuple[str, ...]]) -> Lesson:
    """Words that were cut from a message. They teach only labels."""
    encoding = features.encode_sentence(encoder, features.spelling(words))
    count = len(encoding.states)
    layout = np.zeros((count, features.LAYOUT_WIDTH), np.float32)
    unknown = np.full(count, UNKNOWN)
    return Lesson(*_tokens([encoding]), layout, unknown, unknown, [Labelled(slice(0, count), answers)])


def _of_run_on(encoder: Encoder, run_on: RunOn) -> Lesson:
    encoding = features.encode_sentence(encoder, run_on.text)
    places = _places(encoding)
    cuts = np.full(len(places), UNKNOWN)
    marks = np.full(len(places), MARKS.index("outside"))
    labelled = []
    # Alone, an example may still hold a comma or an "and" at which a cut would be right.
    for token in features.word_starts(encoding) if len(run_on.clauses) > 1 else ():
        cuts[token + 1] = CUTS.index(run_on.label_at(places[token + 1]))
    is_framed = False
    for span, example in run_on.clauses.items():
        labelled.append(Labelled(features.rows_of(encoding, span), _answers(example.label, example.subject)))
        if example.label in LASTING_KINDS and not is_framed:
            _set_mark(marks, places, span)
        elif example.label not in LASTING_KINDS + _PASSING_KINDS:
            marks[:] = UNKNOWN
            is_framed = True
        is_framed = is_framed or example.label in ("frame", "role")
    topics = {each.answers.get("topic") for each in labelled}
    if len(labelled) > 1 and (disclosed := tuple(topic[0] for topic in topics if topic and topic != ("none",))):
        labelled.append(Labelled(slice(0, len(places)), {"topic": disclosed}))
    layout = np.zeros((len(places), features.LAYOUT_WIDTH), np.float32)
    return Lesson(*_tokens([encoding]), layout, cuts, marks, labelled)


def _of_message(encoder: Encoder, message: str, marked: Sequence[Mark], *, is_fiction: bool) -> Iterator[Lesson]:
    scraps = [] if is_fiction else scraps_of(message, marked)
    sentences = features.sentences_to_read(message)
    encodings = [features.encode_sentence(encoder, each.text) for each in sentences]
    every_cut = []
    every_mark = []
    labelled = []
    first_row = 0
    for sentence, encoding in zip(sentences, encodings, strict=True):
        places = _places(encoding)
        cuts = np.full(len(places), UNKNOWN)
        marks = np.full(len(places), MARKS.index("outside"))
        own = [each for each in marked if sentence.start < each.span.stop and each.span.start < sentence.end]
        for mark in own:
            span = range(mark.span.start - sentence.start, mark.span.stop - sentence.start)
            if mark.kind == "referent":
                marks[[place in span for place in places]] = MARKS.index("referent")
                continue
            _set_mark(marks, places, span)
            _set_cuts(cuts, encoding, span)
            rows = features.rows_of(encoding, span)
            answers = _answers(mark.kind, mark.subject)
            labelled.append(Labelled(slice(first_row + rows.start, first_row + rows.stop), answers))
        for scrap in scraps:
            if sentence.start <= scrap.start < sentence.end:
                rows = features.rows_of(encoding, range(scrap.start - sentence.start, scrap.stop - sentence.start))
                labelled.append(
                    Labelled(slice(first_row + rows.start, first_row + rows.stop), {"kind": _PASSING_KINDS})
                )
        rows = slice(first_row, first_row + len(places))
        if not own and any(each.span.start > sentence.start for each in marked):
            labelled.append(Labelled(rows, {"kind": _PLAIN_KINDS}))
        elif not own and first_row == 0 and ":" not in sentence.text and not is_fiction:
            # In fiction or after a lead-in, an unmarked sentence may well read as a fact.
            labelled.append(Labelled(rows, {"kind": _PASSING_KINDS}))
        every_cut.append(cuts)
        every_mark.append(marks)
        first_row += len(places)
    if sentences:
        layout = features.layout(message, sentences, encodings)
        yield Lesson(*_tokens(encodings), layout, np.concatenate(every_cut), np.concatenate(every_mark), labelled)


def _answers(label: str, subject: str) -> dict[str, tuple[str, ...]]:
    if label not in LASTING_KINDS + _PASSING_KINDS:
        return {"topic": (label,)}
    answers: dict[str, tuple[str, ...]] = {"kind": (label,)}
    if subject:
        answers["subject"] = (subject,)
    if subject in _NEVER_SENSITIVE or label == "wish":
        answers["topic"] = ("none",)
    return answers


def _places(encoding: Encoding) -> list[int]:
    """For each row, where its token's first letter stands. The start and end marks stand nowhere."""
    starts = [start + encoding.text[start : start + 1].isspace() for start, _ in encoding.spans]
    return [-1, *starts, -1]


def _set_mark(marks: NDArray[np.int64], places: Sequence[int], span: range) -> None:
    rows = [row for row, place in enumerate(places) if place >= 0 and place in span]
    marks[rows] = MARKS.index("inside")
    marks[rows[:1]] = MARKS.index("first")
    marks[rows[-1:]] = MARKS.index("last" if len(rows) > 1 else "alone")


def _set_cuts(cuts: NDArray[np.int64], encoding: Encoding, span: range) -> None:
    """Only inside a mark is it known where a clause begins."""
    places = _places(encoding)
    rows = [token + 1 for token in features.word_starts(encoding) if places[token + 1] in span]
    cuts[rows[1:]] = CUTS.index("continues")
    if len(rows) >= _WORDS_OF_A_CLAUSE:
        cuts[rows[0]] = CUTS.index("begins")


def _tokens(encodings: Sequence[Encoding]) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
    tokens = np.concatenate([each.states for each in encodings])
    is_first = np.concatenate([np.arange(len(each.states)) == 0 for each in encodings])
    return tokens.astype(np.float16), is_first
