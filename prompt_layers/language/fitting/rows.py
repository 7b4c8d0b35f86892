"""The examples as rows of features, for each classifier."""

import random
import zlib
from collections.abc import Iterator

from prompt_layers.language import features, speech
from prompt_layers.language.analysis import LASTING_KINDS, Sentence
from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.encoder.model import Encoder, Encoding, Floats
from prompt_layers.language.fitting.examples import Example, read_examples, unmarked
from prompt_layers.language.fitting.material import CutClause, RememberingEncoder, cut_messages, marked_parts
from prompt_layers.language.fitting.network import Row
from prompt_layers.language.fitting.run_ons import run_ons
from prompt_layers.language.fitting.token_network import TokenRow
from prompt_layers.language.relations import pair_features
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.subjects import GROUPS

_RUN_ONS = 6_000
_SURELY_SENSITIVE = 0.5
_UNRELATED_PAIRS = 2_000
_MANY_AT_ONCE = frozenset({"hobbies", "tastes", "traits", "goals", "family", "health", "project", "languages"})
_LINKED = ({"home", "housing"}, {"employer", "occupation", "work", "education"})
_NEVER_SENSITIVE = frozenset(
    {"name", "age", "home", "housing", "employer", "occupation", "work", "education", "pets", "diet", "vehicle"}
    | {"belongings", "tools", "project", "languages", "money", "services", "hobbies", "tastes"}
)


def cut_rows(encoder: Encoder) -> list[Row]:
    rows = []
    for held_out in (False, True):
        clauses = [each for each in read_examples("clauses") if each.held_out == held_out]
        for run_on in run_ons(clauses, read_examples("joints"), _RUN_ONS // 10 if held_out else _RUN_ONS):
            for start, row in _words(encoder.encode(run_on.text)):
                text = f"{run_on.text[:start]}|{run_on.text[start:]}"
                rows.append(Row(text, row, run_on.label_at(start), held_out))
    for example in read_examples("messages"):
        message, marks = unmarked(example.text)
        for sentence in speech.own_sentences(message) if marks else ():
            view = plain(sentence.text).rstrip(features.EDGE)
            for start, row in _words(encoder.encode(view)):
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


def clause_rows(encoder: RememberingEncoder) -> list[TokenRow]:
    rows = []
    for number, example in enumerate(read_examples("clauses")):
        answers = {"kind": example.label} | _subject_and_topic(example)
        if example.label in ("request", "other", "frame") and number % 3 == 0:
            answers["topic"] = "none"  # Few of these disclose anything.
        rows.append(TokenRow(example.text, encoder.tokens(example.text), answers, example.held_out))
    for example in read_examples("sensitive"):
        rows.append(TokenRow(example.text, encoder.tokens(example.text), {"topic": example.label}, example.held_out))
    return rows


def message_rows(encoder: RememberingEncoder) -> list[TokenRow]:
    """A mark tells only whether a clause lasts. Which kind it is, the classifier of the first round says."""
    rows = []
    for each in cut_messages(encoder):
        if not _teaches_context(each.example) and not _is_in_anothers_words(each):
            text = each.clause.text
            kinds = each.clause.kinds
            kind = max((kind for kind in kinds if (kind in LASTING_KINDS) == each.is_marked), key=kinds.__getitem__)
            # Hardly any of these disclose something, and the first round is sure of those that do.
            harmless = {"topic": "none"} if each.clause.topics["none"] > _SURELY_SENSITIVE else {}
            rows.append(TokenRow(text, encoder.tokens(text), {"kind": kind} | harmless, each.example.held_out))
    for message, part in marked_parts():
        if not _teaches_context(message):
            rows.append(TokenRow(part.text, encoder.tokens(part.text), _subject_and_topic(part), message.held_out))
    return rows


def _is_in_anothers_words(each: CutClause) -> bool:
    """Alone, "I am married" is a fact. That it stands in a paste is for `keep` to learn."""
    if each.is_marked or each.clause.lasting < 0.5:
        return False
    sentence = each.sentences[each.number]
    earlier = [clause for other in each.sentences[: each.number] for clause in other.clauses]
    earlier += sentence.clauses[: each.place]
    view = plain(each.clause.text)
    is_personal = bool(earlier) and bool(language_of(view)["clauses.personal"].search(view))
    return is_personal or sentence.after_break or any(one.kinds["frame"] + one.kinds["role"] > 0.1 for one in earlier)


def _subject_and_topic(example: Example) -> dict[str, str]:
    answers = {"subject": example.subject} if example.subject else {}
    if example.subject in _NEVER_SENSITIVE or example.label == "wish":
        answers["topic"] = "none"
    return answers


def _teaches_context(message: Example) -> bool:
    """A quarter of the messages is kept from `clause`, so that `keep` learns how far to trust it on new ones."""
    return zlib.crc32(message.text.encode()) // 10 % 4 == 0


def keep_rows(encoder: Encoder) -> list[Row]:
    rows = []
    for each in cut_messages(encoder):
        if _teaches_context(each.example) or each.example.held_out:
            row = features.in_context(each.sentences, each.number, each.place)
            text = f"{each.clause.text}  <-  {each.example.text}"
            rows.append(Row(text, row, "keep" if each.is_marked else "drop", each.example.held_out))
    for example in read_examples("clauses"):
        if example.held_out:  # from `clause`, so they show how far to trust it on a message of one clause
            clause = Analyzer(encoder).read(example.text)
            row = features.in_context([Sentence(example.text, 0, clause, (clause,))], 0, 0)
            rows.append(Row(example.text, row, "keep" if example.label in LASTING_KINDS else "drop", held_out=False))
    return rows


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
