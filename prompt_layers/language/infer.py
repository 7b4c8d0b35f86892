"""What users say about themselves in passing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prompt_layers.language.clauses import Clause, as_sentence, split, starts, trim
from prompt_layers.language.intent import locate
from prompt_layers.language.rules import Language, Languages, language_of, plain
from prompt_layers.language.speech import Sentence, earnest_sentences, off_the_record
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 8
_MOST_SENTENCES = 60
_SPEAKER = re.compile(r"[^\W\d_a-zа-я]\w{0,19}(?: [A-ZА-Я]\w{1,19})?(?:: |：)")
_COMMA = re.compile(r", |，")


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    kind: FactKind
    quote: str


def infer(text: str, languages: Languages | None = None) -> tuple[Statement, ...]:
    if off_the_record(text, languages):
        return ()
    taken = [span for span, _ in locate(text, languages)]
    found: dict[str, Statement] = {}
    for sentence in earnest_sentences(text, languages)[:_MOST_SENTENCES]:
        if len(sentence.text) <= 2 * FACT_CHARS and not any(sentence.start in span for span in taken):
            for words, kind in _statements(sentence, language_of(sentence.view, languages)):
                found.setdefault(words, Statement(words, kind, text[sentence.start : sentence.end]))
    return tuple(found.values())[:MOST_STATEMENTS]


def _statements(sentence: Sentence, language: Language) -> Iterator[tuple[str, FactKind]]:
    speaker = _SPEAKER.match(sentence.text)
    whole = Clause(sentence.text, sentence.view)[speaker.end() if speaker else 0 :]
    for rule, beginning in language.restatements:
        if found := rule.match(whole.view):
            body = whole[slice(*found.span("body"))]
            yield as_sentence(Clause(beginning, plain(beginning)) + body, language), "fact"
    end = 0
    for at, subordinate in _beginnings(whole.view, language):
        before = whole.view[:at]
        if language["speech.reported"].search(before) or language["speech.condition"].search(before):
            return
        wish = language["infer.wish"].match(whole.view, at)
        if at < end or not (match := wish or language["infer.lasting"].match(whole.view, at)):
            continue
        comma = _COMMA.search(whole.view, match.end()) if subordinate else None
        clause, asks = trim(whole[at : comma.start() if comma else None], language)
        if asks and not subordinate:
            continue
        for number, part in enumerate(split(clause, language)):
            lasting = number == 0 or language["infer.lasting"].match(part.view)
            if lasting and len(part.text) < FACT_CHARS and not language["infer.passing"].search(part.view):
                end = at + len(clause.view)
                yield as_sentence(part, language), "instruction" if wish else "fact"


def _beginnings(view: str, language: Language) -> list[tuple[int, bool]]:
    """Where a clause begins, and whether it only gives the reason for another: "Since I live in Lyon, …"."""
    found = {start.at: False for start in starts(view, language)}
    found |= {reason.end(): True for reason in language["infer.reason"].finditer(view)[:4]}
    return sorted(found.items())
