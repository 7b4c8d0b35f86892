"""Which parts of a text state a fact. Sharing a word with it is not enough.

A fact is reduced to its wordings: its words in order, and its key with its value. A sentence states the fact if one of
its clauses reduces to one of these, and does not ask or suppose it. Wordings are compared through a `digest`, so the
same code works on the keyed hashes that are kept of a deleted fact.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prompt_layers.facts.cuts import sentence_spans
from prompt_layers.language import intent
from prompt_layers.language.claims import normalised, parse
from prompt_layers.language.clauses import past_opener
from prompt_layers.language.keywords import content_terms, probe
from prompt_layers.language.restating import ends_with_relative
from prompt_layers.language.rules import Language, language_of, plain
from prompt_layers.language.words import UNSPACED, fold, sentences, stem, terms
from prompt_layers.language.written_dates import WRITTEN_DATE
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import FactKind, Role, Wording

Digest = Callable[[str], str]

_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:[.@/:+-][^\W{UNSPACED}]+)*[+#]*")
_PAUSE = re.compile(r"[^\w\s]|\s*$")
_EMPHASIS = re.compile(r"[*`]+")
_MOST_STARTS = 40
_MOST_PHRASES = 12
_CLAUSE_CHARS = 2 * FACT_CHARS
_FEWEST_WORDS = 3
"""Fewer words than this, with no "I" or "my" before them, state something only as a whole command."""


@dataclass(frozen=True, slots=True)
class _Word:
    term: str
    may_end: bool
    """A statement may end here: "dog" may in "I have a dog at home", but not in "I have a dog allergy"."""


def wordings(text: str, kind: FactKind = "fact") -> tuple[Wording, ...]:
    """Of each of the fact's sentences: as it stands, without its reason, and without the date that was written in.

    "My dog is called Rex" is also stated by any clause that begins "my dog Rex".
    """
    found: list[Wording] = []
    for sentence in sentences(text[:FACT_CHARS]):
        language = language_of(plain(sentence))
        view = _statement_view(sentence, language)
        held = content_terms(sentence) - language.generic_terms
        for variant in _variants(view, language):
            words = [word.term for word in _words(variant, language)]
            if not content_terms(variant) and len(words) < _FEWEST_WORDS:
                continue
            anchors = held & set(terms(variant))
            is_personal = language["clauses.personal"].match(variant)
            is_command = not is_personal and (kind == "instruction" or len(words) < _FEWEST_WORDS)
            signature = " ".join(["command:", *words] if is_command else words)
            found.append(Wording(signature, len(words), tuple(sorted(anchors))))
        if (named := language.appositions.apply(view)) != view:
            words = [word.term for word in _words(named, language)]
            found.append(Wording(" ".join(["open:", *words]), len(words), tuple(sorted(held & set(terms(named))))))
        claim = parse(sentence)
        if claim.key and claim.value and not claim.negated and kind == "fact":
            anchors = held & set(claim.value) or held
            found.append(Wording(_key_signature(claim.key, claim.value), 0, tuple(sorted(anchors))))
    return tuple(dict.fromkeys(found))


def may_state(text: str, wanted: Sequence[Wording]) -> bool:
    """A quick look, for wordings that are not hashed."""
    folded = text.lower() if text.isascii() else fold(text)
    return any(all(probe(anchor) in folded for anchor in wording.anchors) for wording in wanted)


def states(text: str, wanted: Sequence[Wording], role: Role = "user") -> bool:
    """For wordings that are not hashed."""
    return may_state(text, wanted) and bool(stating_spans(text, wanted, role))


def stating_spans(text: str, wanted: Sequence[Wording], role: Role, digest: Digest = str) -> list[range]:
    """The clauses that state it. Where no clause does so alone, the whole sentence."""
    found: list[range] = []
    for span in sentence_spans(text):
        sentence = text[span.start : span.stop]
        held = set(map(digest, set(terms(sentence))))
        likely = [wording for wording in wanted if held.issuperset(wording.anchors)]
        if not likely:
            continue
        language = language_of(plain(sentence))
        view = plain(sentence)
        parts = clause_spans(view, language)
        stating = [part for part in parts if _clause_states(view, part, likely, role, language, digest)]
        whole = range(len(view))
        if not stating and len(parts) > 1 and _clause_states(view, whole, likely, role, language, digest):
            stating = [whole]
        stating = [_narrowed(view, part, wanted, role, language, digest) for part in stating]
        found += [range(span.start + part.start, span.start + part.stop) for part in stating]
    return found


def clause_spans(view: str, language: Language) -> list[range]:
    """A sentence, parted where a request or another statement begins. The joining word goes with what follows."""
    if len(view) > _CLAUSE_CHARS:
        return [range(len(view))]
    rules = (language["clauses.request"], language["clauses.split"], language["clauses.same_subject"])
    joints = {found.start() for rule in rules for found in rule.finditer(view)}
    edges = sorted({0, *joints, len(view)})
    return [range(start, stop) for start, stop in pairwise(edges)]


def _narrowed(
    view: str, part: range, wanted: Sequence[Wording], role: Role, language: Language, digest: Digest
) -> range:
    """The shortest run of phrases in a stating clause that still states it, so that what follows it stays."""
    pauses = {
        part.start + found.start() for found in language["statements.pause"].finditer(view[part.start : part.stop])
    }
    edges = sorted({part.start, *pauses, part.stop})
    if len(edges) > _MOST_PHRASES:
        return part
    runs = [(first, first + width) for width in range(1, len(edges)) for first in range(len(edges) - width)]
    first, last = next(
        (first, last)
        for first, last in runs
        if last - first == len(edges) - 1
        or _clause_states(view, range(edges[first], edges[last]), wanted, role, language, digest)
    )
    known = {anchor for wording in wanted for anchor in wording.anchors}

    def says_no_more(start: int, stop: int) -> bool:
        phrase = view[start:stop]
        is_tail = language.space and len(phrase.strip(" ,.").split()) == 1
        return bool(is_tail) or known.issuperset(map(digest, content_terms(phrase) - language.generic_terms))

    while first > 0 and says_no_more(edges[first - 1], edges[first]):
        first -= 1
    while last < len(edges) - 1 and says_no_more(edges[last], edges[last + 1]):
        last += 1
    before, after = range(part.start, edges[first]), range(edges[last], part.stop)
    if any(rest and _clause_states(view, rest, wanted, role, language, digest) for rest in (before, after)):
        return part
    return range(edges[first], edges[last])


def _clause_states(
    view: str, part: range, wanted: Sequence[Wording], role: Role, language: Language, digest: Digest
) -> bool:
    before = _EMPHASIS.sub("", view[: part.start])
    clause = _EMPHASIS.sub("", view[part.start : part.stop])
    voices = [(before, clause)]
    if role == "assistant":
        # A reply says "you" of the user, and "I" in what it drafts for them.
        voices.append((_as_first_person(before, language), _as_first_person(clause, language)))
    lengths = {wording.length for wording in wanted}
    signatures = {wording.signature for wording in wanted}
    return any(
        digest(signature) in signatures
        for before, clause in dict.fromkeys(voices)
        for signature in _signatures(before, clause, lengths, role, language)
    )


def _signatures(before: str, clause: str, lengths: set[int], role: Role, language: Language) -> Iterator[str]:
    """Of all that the clause asserts. `before` is the part of the sentence that precedes it."""
    for statement in _statements(before, clause, role, language):
        words = _words(_statement_view(statement, language), language, max(lengths))
        for length in lengths:
            if 0 < length <= len(words):
                signature = " ".join(word.term for word in words[:length])
                yield from (signature, f"open: {signature}") if words[length - 1].may_end else (f"open: {signature}",)
        claim = parse(statement) if 0 in lengths else None
        if claim and claim.key and not claim.negated and not _asks(statement, language):
            yield _key_signature(claim.key, claim.value)
    if role == "user":
        for command in _commands(clause):
            for variant in _variants(_statement_view(command, language), language):
                yield " ".join(["command:", *(word.term for word in _words(variant, language))])
    if not _asks(clause, language) and not language["speech.condition"].search(before + clause):
        yield from _inner_signatures(clause, lengths, language)


def _statements(before: str, clause: str, role: Role, language: Language) -> Iterator[str]:
    """The clause from each place where a statement about the user may begin."""
    joint = language["statements.joint"].match(clause)
    first = past_opener(clause, joint.end() if joint else 0, language)
    pronouns = [found.start() for found in language["clauses.personal"].finditer(clause)[:_MOST_STARTS]]
    for start in dict.fromkeys([first, *pronouns]):
        lead = (before + clause[:start])[-FACT_CHARS:]
        if not language["statements.unasserted"].search(lead):
            yield clause[start : start + _CLAUSE_CHARS]
    subject = language["statements.subject"].search(before)
    if subject and not language["statements.unasserted"].search(before):
        yield subject.group() + language.space + clause[first:]
    for rule, beginning in language.restatements:
        if found := rule.match(clause, first):
            yield plain(beginning) + found["body"]
    if role == "user":
        yield from _commands(clause)


def _commands(clause: str) -> list[str]:
    """What the clause asks to have remembered or forgotten."""
    found = intent.detect(clause[:_CLAUSE_CHARS])
    return [each.target if isinstance(each, intent.Forget) else each.text for each in found]


def _inner_signatures(clause: str, lengths: set[int], language: Language) -> Iterator[str]:
    """For a fact that does not begin with "I" or "my", which may stand anywhere in a clause."""
    words = _words(_statement_view(clause, language), language)
    spellings = [word.term for word in words]
    for start, spelling in enumerate(spellings):
        denied = start > 0 and language["claims.negation"].match(spellings[start - 1] + " ")
        if denied or language["clauses.personal"].match(spelling) or ends_with_relative(spellings, start):
            continue
        for length in lengths:
            if length and start + length <= len(words) and words[start + length - 1].may_end:
                yield " ".join(spellings[start : start + length])


def _asks(clause: str, language: Language) -> bool:
    return clause.rstrip(" !)").endswith(("?", "？")) or bool(language["clauses.question"].search(clause))


def _as_first_person(view: str, language: Language) -> str:
    return language.second_person.apply(view)


def _statement_view(text: str, language: Language) -> str:
    return language.statement_rewrites.apply(normalised(text, language))


def _variants(view: str, language: Language) -> list[str]:
    found = [view]
    if aside := language["claims.aside"].search(view, 1):
        found.append(view[: aside.start()])
    if date := WRITTEN_DATE.search(view):
        lead = language["statements.before_date"].search(view[: date.start()])
        shorter = view[: lead.start() if lead else date.start()]
        # "My deadline is" says nothing without its date.
        if not language["statements.unfinished"].search(shorter.rstrip()):
            found.append(shorter)
    return found


def _words(view: str, language: Language, most: int | None = None) -> list[_Word]:
    found: list[_Word] = []
    for token in _TOKEN.finditer(view):
        if len(found) == most:
            break
        spelling = fold(token.group())
        term = stem(spelling)
        if term in language.filler_terms:
            continue
        if term != spelling and language["statements.past"].fullmatch(spelling):
            term += "ed"
        rest = view[token.end() : token.end() + 40]
        following = _TOKEN.search(rest)
        ends = _PAUSE.match(rest.lstrip(" ")) or (following and following.group() in language.stop_words)
        found.append(_Word(term, bool(ends or language["statements.goes_on"].match(rest))))
    return found


def _key_signature(key: str, value: Sequence[str]) -> str:
    return f"{key}={' '.join(value)}"
