"""The distinctive words of a fact or a topic, by which it is found in other passages."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from prompt_layers.language.claims import normalised, parse, polarity
from prompt_layers.language.declension import topic_forms
from prompt_layers.language.rarity import segments, zipf
from prompt_layers.language.rules import Language, Languages, builtin, language_of, plain, spoken_in
from prompt_layers.language.words import UNSPACED, devanagari_words, fold, sentences, stem, terms, topic_terms
from prompt_layers.limits import QUERY_CHARS
from prompt_layers.records import Fact, Trace

# A word stands alone below these frequencies. For scale: oboe 2.7, peanut 4.0, jazz 4.3, dog 5.2, London 5.3.
_NAME = 5.45
_ONLY_WORD = 4.7
_RARE = 4.05
_RARE_BESIDE_A_NAME = 3.0
_NAMING_WORDS = 9

_TOKEN = re.compile(rf"([{UNSPACED}]+)|[^\W{UNSPACED}]+(?:[.@/:+-][^\W{UNSPACED}]+)*")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_IDENTIFIER = re.compile(r".*@|[^./]{2,}[./][^./]{2}|.*_|(?=.*\d)(?=.*[^\W\d]).{3}|(?:\D?\d){4}")
_MEASURE = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}|\d{1,2}[:.]\d\d\w{0,2}|\d{1,4}-?[^\W\d]{1,3}|\d{1,3}0{2,}")
_LONG_NUMBER = re.compile(r"\d{5}")
_PLACEHOLDER = re.compile(r"\[[^\W\d]+(?: [^\W\d]+){0,2}\]")


def content_terms(text: str, languages: Languages | None = None) -> frozenset[str]:
    found = set(terms(text))
    for language in spoken_in(plain(text), languages):
        found -= language.stop_terms
        if not language.space:
            found = {term for term in found if not (_IS_UNSPACED.match(term) and language.stop_words & set(term))}
    return frozenset(found)


def names(text: str, languages: Languages | None = None) -> frozenset[str]:
    """The terms of its names and numbers."""
    numbers = [term for term in terms(text) if any(char.isdigit() or char == "@" for char in term)]
    return frozenset([*numbers, *terms(" ".join(_names(text, language_of(plain(text), languages))))])


def traces(text: str, languages: Languages | None = None) -> tuple[Trace, ...]:
    """Of a fact. A name, an identifier or a rare word stands alone; the common words count only all together."""
    text = _PLACEHOLDER.sub(" ", text[:QUERY_CHARS])
    language = language_of(plain(text), languages)
    content = content_terms(text, languages)
    if not content and not _characters(plain(text), language):
        return ()
    alone = [trace for trace in _distinctive(text, language, languages) if trace]
    together = content if len(content) > 1 or content in alone else frozenset(terms(text))
    return tuple(dict.fromkeys(alone if any(trace <= together for trace in alone) else [*alone, together]))


def given_names(text: str, languages: Languages | None = None) -> tuple[Trace, ...]:
    """The name or the identifier that a fact is there to give, and that gives the fact away by itself.

    In a long fact a name is only a detail, and "F-150" in "I drive an F-150" is no identifier of the user's.
    """
    language = language_of(plain(text), languages)
    is_short = len(text.split()) <= _NAMING_WORDS
    is_value = is_short and bool(language["traces.frame"].match(plain(text)))
    identifiers = [token for token in _identifiers(text) if is_value or "@" in token or _LONG_NUMBER.search(token)]
    called = language["traces.given"].finditer(plain(text)) if is_short else []
    named = [trace for found in called for trace in _name_traces(text[slice(*found.span("name"))], languages)]
    return tuple(dict.fromkeys(trace for trace in (*_identifier_traces(identifiers), *named) if trace))


def topic_traces(text: str, languages: Languages | None = None) -> tuple[Trace, ...]:
    """All of a topic's words must stand together: "Mateo's school" is not "Mateo".

    A name stands alone only if it is the topic: the whole of it, or as in "my parrot Quillon".
    """
    text = _PLACEHOLDER.sub(" ", text[:QUERY_CHARS]).strip()
    if forms := topic_forms(text):
        return tuple(dict.fromkeys(frozenset(terms(form)) for form in forms if form))
    if whole_words := devanagari_words(text):
        return (frozenset(whole_words),)
    language = language_of(plain(text), languages)
    if keys_named(text, languages):
        return (frozenset(terms(text)),) if language["clauses.personal"].match(plain(text)) else ()
    content = content_terms(text, languages)
    if not content:
        return (frozenset(terms(text)),) if _characters(plain(text), language) else ()
    parts = re.split(r",? (?:and|&|и) |, ", text)
    if len(parts) > 1 and all(part.istitle() for part in parts):
        return tuple(trace for part in parts for trace in topic_traces(part, languages))
    # "Name" has the stem of a stop word, and "my dog's name" is not "my dog".
    spelt = {stem(word) for word in re.findall("[a-z]+", fold(text)) if word not in language.stop_words}
    content |= spelt & set(terms(text)) if language.is_latin else set()
    found = [content, *given_names(text, languages)]
    apposition = language["traces.apposition"].fullmatch(plain(text))
    name = text[slice(*apposition.span("name"))] if apposition else text
    if name.istitle() or (not apposition and len(content) == 1):
        found += _name_traces(name, languages)
    return tuple(dict.fromkeys(trace for trace in found if trace))


def keys_named(target: str, languages: Languages | None = None) -> set[str]:
    """Of a target that names a thing but not its value, as "where I live" does."""
    language = language_of(plain(target), languages)
    view = normalised(target, language)
    return {rule.key for rule in language.keys if rule.about.fullmatch(view)}


def holds(traces: Sequence[Trace], text: str) -> bool:
    folded = text.lower() if text.isascii() else fold(text)
    likely = [trace for trace in traces if all(probe(term) in folded for term in trace)]
    if not likely:
        return False
    held = topic_terms(text)
    return any(trace <= held for trace in likely)


def probe(term: str) -> str:
    """What every word with this stem begins with. Stemming rewrites a few endings: "happy", "dying", "hoping"."""
    if term in ("die", "lie", "tie", "vie"):
        return term[0]
    if not term[-1:].isascii() or not term.isalpha() or len(term) < 3:
        return term
    return term[:-2] if term.endswith("le") and len(term) > 4 else term[:-1] if term[-1] in "iely" else term


def alike(a: str, b: str) -> bool:
    """Forms that the stemmer keeps apart, such as "allergy" and "allergic"."""
    shared = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    return a == b or (a.isalpha() and b.isalpha() and shared >= 5 and max(len(a), len(b)) - shared <= 2)


def aim(target: str, facts: Sequence[Fact], languages: Languages | None = None) -> tuple[Fact, ...]:
    """The facts that the target clearly names."""
    target = target[:QUERY_CHARS]
    language = language_of(plain(target), languages)
    view = normalised(target, language)
    if keys := keys_named(target, languages):
        cues = [rule.cue for each in languages or builtin() for rule in each.keys if rule.key in keys]
        cued = [fact for fact in facts if fact.key in keys or any(cue.search(plain(fact.text)) for cue in cues)]
        return tuple(fact for fact in cued if fact.key in keys or parse(fact.text, languages).key in keys)

    wanted = content_terms(polarity(view, language)[1], languages) or _characters(view, language)
    claim = parse(target, languages)
    starts = [probe(term)[:5] for term in wanted | content_terms(target, languages) | set(claim.value)]
    near = [fact for fact in facts if any(start in plain(fact.text) for start in starts)]
    if whole_words := devanagari_words(target):
        near = [fact for fact in near if topic_terms(fact.text).issuperset(whole_words)]
    if claim.key:
        claims = [(fact, parse(fact.text, languages)) for fact in near]
        if exact := tuple(fact for fact, each in claims if (each.key, each.value) == (claim.key, claim.value)):
            return exact
    return tuple(fact for fact in near if wanted and _mentions(fact.text, wanted, languages))


def _characters(view: str, language: Language) -> frozenset[str]:
    """For a word of one character, which has no term of its own."""
    return frozenset(_IS_UNSPACED.findall(view)) - language.stop_words


def _mentions(text: str, wanted: frozenset[str], languages: Languages | None) -> bool:
    view = normalised(text, language_of(plain(text), languages))
    held = {*terms(view), *terms(text), *_IS_UNSPACED.findall(text)}
    missing = [term for term in wanted if not any(alike(term, other) for other in held)]
    # A pair of characters may straddle two words that the fact has in another order.
    return all(_IS_UNSPACED.match(term) and set(term) <= held for term in missing) and 2 * len(missing) < len(wanted)


def _identifiers(text: str) -> list[str]:
    tokens = [token.group() for token in _TOKEN.finditer(fold(text)) if not token[1]]
    return [token for token in tokens if _IDENTIFIER.match(token) and not _MEASURE.fullmatch(token)]


def _identifier_traces(identifiers: Sequence[str]) -> list[Trace]:
    return [frozenset(terms(token)[:1]) for token in identifiers]


def _distinctive(text: str, language: Language, languages: Languages | None) -> Iterator[Trace]:
    identifiers = _identifiers(text)
    yield from _identifier_traces(identifiers)

    found = _names(text, language)
    named = [trace for name in found for trace in _name_traces(name, languages)]
    yield from named

    frame = language["traces.frame"].match(plain(text))
    rest = text[frame.end() :] if frame else text
    words = [word for word in _words(rest, languages) if word not in identifiers and not word[0].isdigit()]
    limit = _RARE_BESIDE_A_NAME if identifiers or named else _ONLY_WORD if len(words) == 1 and not frame else _RARE
    for word in words:
        if _frequency(word, languages, unknown=9) < limit:
            yield from _forms(word, languages)


def _words(text: str, languages: Languages | None) -> list[str]:
    """Without stop words, and without those that facts of every kind hold, such as "like" and "Monday"."""
    found: list[str] = []
    for token in _TOKEN.finditer(fold(text)):
        language = language_of(token.group(), languages)
        words = [token.group()]
        if token[1]:
            # Characters that form no known word are most likely a name, or a word too rare for the list.
            runs = groupby(segments(token[1], language.frequencies), partial(_loose, language=language))
            words = [word for loose, run in runs for word in (["".join(run)] if loose else run) if len(word) > 1]
        ordinary = language.stop_terms | language.generic_terms
        found += [word for word in words if len(word) > 1 and not set(terms(word)) <= ordinary]
    return found


def _loose(word: str, language: Language) -> bool:
    return len(word) == 1 and word not in language.stop_words and word not in language.generic_terms


def _frequency(word: str, languages: Languages | None, *, unknown: float) -> float:
    code = language_of(word, languages).frequencies
    parts = [word] if _IS_UNSPACED.match(word) else [stem(part) for part in re.split("[-/.:]", word)]
    return min(unknown if (found := zipf(part, code)) is None else found for part in parts)


def _names(text: str, language: Language) -> list[str]:
    """Runs of capitalised words, and what follows "is called" and the like in any case."""
    found = [text[slice(*match.span("name"))] for match in language["traces.naming"].finditer(plain(text))]
    for sentence in sentences(text) if not text.isupper() else ():
        runs: list[list[re.Match[str]]] = []
        for token in list(_TOKEN.finditer(sentence))[1:]:
            word = token.group()
            if not token[1] and word != word.lower() and plain(word) not in language.stop_words:
                adjoins = runs and sentence[runs[-1][-1].end() : token.start()] == " "
                runs[-1:] = [[*runs[-1], token]] if adjoins else [*runs[-1:], [token]]
        found += [sentence[run[0].start() : run[-1].end()] for run in runs]
    return found


def _name_traces(name: str, languages: Languages | None) -> Iterator[Trace]:
    words = _words(name, languages)
    whole = frozenset(terms(name))
    if (words and len(whole) > 1) or (
        _IS_UNSPACED.match(name) and not whole <= language_of(name, languages).generic_terms
    ):
        yield whole
    for word in words:
        if _frequency(word, languages, unknown=0) < (_NAME if len(_TOKEN.findall(name)) == len(words) == 1 else _RARE):
            yield from _forms(word, languages)


def _forms(word: str, languages: Languages | None) -> Iterator[Trace]:
    """The stemmer cuts the forms of a name unevenly: Иван gives "ива", Ивану "иван"."""
    yield frozenset(terms(word) if _IS_UNSPACED.match(word) else terms(word)[:1])
    language = language_of(word, languages)
    if not word.isalpha() or len(word) < 4 or not language.name_endings:
        return
    ending = max((each for each in language.name_endings if word.endswith(each) and len(word) - len(each) > 2), key=len)
    base = word.removesuffix(ending)
    bases = {base, *(pattern.sub(to, base) for pattern, to in language.name_bases)}
    own = zipf(stem(word), language.frequencies) or 0
    for form in sorted({stem(each + ending) for each in bases for ending in language.name_endings}):
        if len(form) > 2 and (zipf(form, language.frequencies) or 0) < max(_ONLY_WORD, own + 0.5):
            yield frozenset({form})
