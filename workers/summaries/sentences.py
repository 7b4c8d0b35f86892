"""The sentences of a message that could stand for it: the user's own, on a subject, and no instruction."""

import re
from dataclasses import dataclass

from prompt_layers.language import intent, speech, words
from prompt_layers.language.vocabulary import Word, read, subjects, substance, vocabulary, width

_READ_CHARS = 4_000
"""Of each end of a long message. What a user asks about a long text stands before it or after it."""
_SPEAKER = re.compile(r"\A[A-Z][a-z]+: +(?=[A-Z])(?!Wh|How)")
_LIST_MARK = re.compile(r"\A(?:[-*•#]+|\d+[.)])\s+")
_CLAUSE_END = re.compile(r"\s*(?:[,，!！:]|\s[-–—])\s*")
_NAMED = re.compile(r"[A-ZА-Я]\w+[.!?]*")
_CALLED = re.compile(r"([A-Z][a-z]+), (?=I\b|you|that|thank|it\b)")
_THANKS = ("thanks", "thank", "appreciate")
_CODE_SIGNS = re.compile(r"[{}=;|\\<>]")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    subjects: frozenset[str]
    worth: float
    """How much it tells of what the user was after; about 1 for a plain question."""
    asks: bool
    courteous: bool = False
    """It speaks of the listener and asks nothing: thanks, praise, good wishes."""


def telling_sentences(message: str) -> list[Sentence]:
    if speech.off_the_record(message):
        return []
    if len(message) > 2 * _READ_CHARS:
        own = speech.own_words(message)
        message = own if len(own) <= 2 * _READ_CHARS else f"{own[:_READ_CHARS]}\n{own[-_READ_CHARS:]}"
    message = _SPEAKER.sub("", message)
    instructions = [each.quote for each in intent.detect(message)]
    own_terms = set(words.terms(speech.own_words(message)))
    found = []
    for sentence in words.sentences(_outside_fences(message)):
        if any(quote in sentence or sentence in quote for quote in instructions):
            continue
        if _mostly_in(sentence, own_terms) and (weighed := weigh(_trim(sentence))).worth > 0:
            found.append(weighed)
    return found


def weigh(text: str) -> Sentence:
    known, read_words, named = vocabulary(), read(text), subjects(text)
    forms = [word.form for word in read_words]
    if not forms or len(_CODE_SIGNS.findall(text)) > 2:
        return Sentence(text, named, 0, asks=False)
    asks = text.endswith(("?", "？")) or (forms[0] in known.asking and not text.lower().startswith("do"))
    if not named:
        # "What is 17 times 23?" names no subject, but is no small talk either.
        return Sentence(text, named, 0.3 if asks and any(map(str.isdigit, forms)) else 0, asks)
    own = not known.own.isdisjoint(forms)
    names = sum(word.topical and word.start > 0 and not text[word.start : word.end].islower() for word in read_words)
    told = sum(substance(stem) * (0.5 if stem in known.verbs else 1) for stem in named)
    worth = min(told, 6) ** 0.6 / 2 + 0.12 * min(names, 2) + 0.25 * own
    addressed = not known.addressed.isdisjoint(forms[2:] if forms[0] in ("can", "could", "would") else forms)
    if addressed:
        worth *= 0.75 if own else 0.45
    if forms[0] in known.leaning:
        worth *= 0.6
    if text.endswith("!") and not own:
        worth *= 0.7
    if width(text) > 130:
        worth *= 0.8
    wants = asks or not {"need", "want", "like", "please"}.isdisjoint(forms)
    return Sentence(text, named, worth, asks, courteous=(addressed or forms[0] in _THANKS) and not wants)


def _outside_fences(message: str) -> str:
    return "\n".join(message.split("```")[::2])


def _mostly_in(sentence: str, own_terms: set[str]) -> bool:
    """A short quotation inside the user's own sentence stays: without it the sentence makes no sense."""
    terms = words.terms(sentence)
    return bool(terms) and sum(term in own_terms for term in terms) >= 0.6 * len(terms)


def _trim(sentence: str) -> str:
    """Without the greeting that opens it, or the name that it is addressed to."""
    text = _LIST_MARK.sub("", " ".join(sentence.split()))
    while (read_words := read(text)) and read_words[0].form in vocabulary().openers:
        end = _CLAUSE_END.search(text)
        clause = [word for word in read_words if word.end <= (end.start() if end else len(text))]
        if _only_greets(text, clause):
            text = text[end.end() :] if end else ""
            if _NAMED.fullmatch(text):
                return ""
        elif read_words[0].form in ("and", "but", "so", "also", "plus", "а", "и", "но"):
            text = text[read_words[0].end :].lstrip(" ,")
        else:
            break
    if (called := _CALLED.match(text)) and called[1].lower() not in vocabulary().light:
        text = text[called.end() :]
    if (last := text.rfind(", ")) > 0 and _NAMED.fullmatch(text[last + 2 :]) and not subjects(text[:last]):
        return ""
    return text[:1].upper() + text[1:] if sentence[:1].isupper() else text


def _only_greets(text: str, clause: list[Word]) -> bool:
    topical = [word for word in clause if word.topical]
    if not topical:
        return len(clause) <= 4
    return len(clause) == 2 and _NAMED.fullmatch(text[topical[0].start : topical[0].end]) is not None
