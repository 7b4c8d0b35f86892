"""Sentences made by joining examples of clauses, so that each clause's place and labels are known."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.language import features
from prompt_layers.language.fitting.examples import Example

_UNSPACED = ("zh", "ja")
_LONGEST_CLAUSE = 130
_LABEL_WEIGHTS = {"fact": 2.0, "request": 1.6}
_LIST_WEIGHT = 4
"""Clauses with a comma or an "and" inside are few, and are what teaches not to cut at each."""


@dataclass(frozen=True, slots=True)
class RunOn:
    text: str
    clauses: dict[range, Example]

    def label_at(self, position: int) -> str:
        for clause in self.clauses:
            if position in clause:
                return "begins" if position == clause.start else "continues"
        return "joins"


@dataclass(frozen=True, slots=True)
class _Language:
    code: str
    joints: dict[str, list[str]]
    clauses: list[Example]
    weights: list[float]


def run_ons(clauses: Sequence[Example], joints: Sequence[Example], count: int) -> Iterator[RunOn]:
    chance = random.Random(0)
    languages = [_language(code, clauses, joints) for code in sorted({each.language for each in clauses})]
    for language in chance.choices(languages, [len(each.clauses) for each in languages], k=count):
        size = chance.choice((1, 2, 2, 2, 2, 3, 3, 4))
        yield _joined(chance.choices(language.clauses, language.weights, k=size), language, chance)


def _language(code: str, clauses: Sequence[Example], joints: Sequence[Example]) -> _Language:
    words = defaultdict(list)
    for each in joints:
        if each.language == code:
            words[each.label].append(each.text)
    own = [each for each in clauses if each.language == code and len(each.text) <= _LONGEST_CLAUSE]
    weights = []
    for each in own:
        is_list = ", " in each.text or any(f" {word} " in each.text for word in words["between"][:1])
        weights.append(_LABEL_WEIGHTS.get(each.label, 1) * (_LIST_WEIGHT if is_list else 1))
    return _Language(code, words, own, weights)


def _joined(examples: Sequence[Example], language: _Language, chance: random.Random) -> RunOn:
    comma = "，" if language.code in _UNSPACED else ", "
    space = comma if language.code in _UNSPACED else " "

    def word(kind: str) -> str:
        return chance.choice(language.joints[kind] or [""])

    text = ""
    if chance.random() < 0.2 and (opener := word("before")):
        text = opener + chance.choice((comma, space))
    clauses = {}
    for number, example in enumerate(examples):
        is_reason = example.label in ("fact", "change") and chance.random() < 0.15
        if number == 0:
            text += f"{word('reason')} ".lstrip() if is_reason and len(examples) > 1 and not text else ""
        elif is_reason and examples[number - 1].label == "request":
            text += f"{chance.choice((comma, space))}{word('reason')} ".rstrip(" ") + " "
        elif chance.random() < 0.33 and (joint := word("between")):
            text += f"{chance.choice((comma, space, space))}{joint} "
        else:
            text += chance.choice((comma,) * 5 + (space,) * 5 + (chance.choice((" - ", ": ", "; ")),))
        clause = _bare(example.text, language).rstrip("?？" if number < len(examples) - 1 else "")
        clauses[range(len(text), len(text) + len(clause))] = example
        text += clause
    if chance.random() < 0.1 and (tail := word("after")):
        text += chance.choice((comma, space)) + tail
    return RunOn(text, clauses)


def _bare(text: str, language: _Language) -> str:
    """Without the filler that the example itself opens or closes with."""
    text = features.spelling(text)
    for word in language.joints["before"]:
        text = text.removeprefix(f"{word}, ").removeprefix(f"{word} ")
    for word in language.joints["after"]:
        text = text.removesuffix(f", {word}").removesuffix(f" {word}")
    return text
