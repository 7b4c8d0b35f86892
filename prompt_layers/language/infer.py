"""What users say about themselves in passing, and whether a model's proposal rests on their words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prompt_layers.language.claims import normalised, polarity
from prompt_layers.language.clauses import Clause, as_sentence, split, starts, trim
from prompt_layers.language.intent import Forget, Remember, locate
from prompt_layers.language.keywords import alike, content_terms, names
from prompt_layers.language.rules import QUOTED, Language, Languages, language_of, plain, spoken_in
from prompt_layers.language.speech import Sentence, earnest_sentences, off_the_record
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind

MOST_STATEMENTS = 8
_MOST_SENTENCES = 60
_BORNE_OUT = 2 / 3
"""The share of a claim's words that must stand in its quote. Names and numbers must all do so."""
_SPEAKER = re.compile(r"[^\W\d_a-zа-я]\w{0,19}(?: [A-ZА-Я]\w{1,19})?(?:: |：)")
_WORD = re.compile(r"\w")
_COMMA = re.compile(r", |，")
_EDGE = " \"'“”«».,!?;:…。，！？"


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


def supports(message: str, quote: str, claim: str, languages: Languages | None = None) -> bool:
    """The quote stands in the user's own words, said in earnest, and bears the claim out.

    A claim in another language than its quote cannot be checked, and so is not supported.
    """
    span = _find(quote, message)
    if span is None or off_the_record(message, languages):
        return False
    said = [each for each in earnest_sentences(message, languages) if each.start < span.stop and span.start < each.end]
    if not said or _WORD.search(message[span.start : said[0].start] + message[said[-1].end : span.stop]):
        return False
    instructions = [found for where, found in locate(message, languages) if said[0].start in where]
    if instructions and all(isinstance(found, Forget) for found in instructions):
        return False
    evidence = [found.text for found in instructions if isinstance(found, Remember)]
    if not instructions:
        evidence = [part for sentence in said for part in _asserted(sentence, quote, languages)]
    return _bears_out(evidence, claim, languages)


def _find(quote: str, message: str) -> range | None:
    """Models change case, spacing and the closing punctuation of what they quote."""
    words = plain(quote[: 4 * FACT_CHARS]).strip(_EDGE).split()
    found = re.search(r"\s+".join(map(re.escape, words)), plain(message)) if words else None
    return range(*found.span()) if found else None


def _asserted(sentence: Sentence, quote: str, languages: Languages | None) -> list[str]:
    """The parts of a sentence that state something, as against asking, supposing or citing it."""
    language = language_of(sentence.view, languages)
    own = "".join(char for char, seen in zip(sentence.text, sentence.view, strict=True) if seen != QUOTED)
    if not content_terms(own, languages) & content_terms(quote, languages):
        return []
    stated = [words for words, _ in _statements(sentence, language)]
    clause, asks = trim(Clause(sentence.text, sentence.view), language)
    if asks or language["speech.reported"].search(clause.view) or language["speech.condition"].search(clause.view):
        return stated
    first = starts(clause.view, language)[0].at
    if language["infer.task"].match(clause.view, first) and not language["clauses.personal"].search(clause.view):
        return stated
    return [part.text for part in split(clause, language)]


def _bears_out(evidence: list[str], claim: str, languages: Languages | None) -> bool:
    language = language_of(plain(claim), languages)
    if not any(language in spoken_in(plain(each), languages) for each in evidence):
        return False
    negated, positive = polarity(normalised(claim, language), language)
    wanted = content_terms(positive, languages)
    parts = [normalised(each, language) for each in evidence]
    held = content_terms(" ".join(evidence + parts), languages)
    shared = [term for term in wanted if any(alike(term, other) for other in held)]
    if not wanted or len(shared) < _BORNE_OUT * len(wanted) or not (names(claim, languages) & wanted) <= set(shared):
        return False
    closest = max(parts, key=lambda part: len(content_terms(part, languages) & wanted))
    other = language["infer.other"].match(closest)
    if other and not content_terms(other.group(), languages) & wanted:
        return False
    denied = polarity(closest, language)[0]
    return denied == negated or (negated and bool(language["claims.negation"].search(closest)))
