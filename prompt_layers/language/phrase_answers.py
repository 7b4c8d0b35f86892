"""Offers in a language that has a phrasebook: whether the reply asked, and whether the answer is a plain yes."""

import re
from functools import cache

from prompt_layers.language.phrase_clauses import holds_only
from prompt_layers.language.phrasebooks import ListName, Phrasebook, phrasebooks, written_in
from prompt_layers.language.rules import plain
from prompt_layers.language.word_lists import MARKS, bare, spellings
from prompt_layers.language.words import UNSPACED
from prompt_layers.records import Offer

_SENTENCE = re.compile(r"(?:[^.!?。！？؟।;\n]|\.(?=\w))+[.!?。！？؟।;]*")
_YES_OR_NO = re.compile(r"\([^()]{1,8}/[^()]{1,8}\)")
_PUNCTUATION = re.compile(r"[!.。！।;:¡—–]")
_ORDINARY: tuple[ListName, ...] = ("confirm", "ordinary", "memory", "can_you", "this", "stop", "that", "and")
_PERSONS: tuple[ListName, ...] = ("i", "me", "my", "i_verbs", "verbs")
_STEM_CHARS = 4
_MOST_OTHER_WORDS = 3
"""With more, the question is likely about something else: "Shall I explain how one deletes" it."""


@cache
def _yes_openings() -> dict[str, list[Phrasebook]]:
    found: dict[str, list[Phrasebook]] = {}
    for book in phrasebooks():
        for opening in {_opening(each) for phrase in book["yes"].phrases for each in spellings(phrase)}:
            found.setdefault(opening, []).append(book)
    return found


def _opening(words: str) -> str:
    """The first word, or its first character in a script without spaces."""
    first = next(iter(words.split()), "")
    return first[:1] if re.match(f"[{UNSPACED}]", first) else first


def _agreeing(view: str) -> list[Phrasebook]:
    return [book for book in _yes_openings().get(_opening(bare(view)), ()) if book["yes"].leading(view)]


def may_be_yes(text: str) -> bool:
    return bool(_agreeing(_answer(text)))


def is_yes(text: str, offer: Offer, reply: str) -> bool:
    """The reply's language decides a word that has two meanings: "tak" is yes in Polish, and thanks in Danish."""
    view = _answer(text)
    spoken = written_in(plain(reply or " ".join((offer.text, *offer.subjects))))
    books = _agreeing(view)
    if not set(spoken) & set(books) and any(holds_only(view, book, "not") for book in spoken):
        return False
    for book in books:
        rest = book["yes"].blank(view)
        if "؟" in view or _doubts(view, book):
            continue
        words = _content(rest, offer, book)
        if all(_names_subject(word, offer, book) for word in words):
            return True
    return False


def asks_about(reply: str, offer: Offer) -> bool:
    view = _YES_OR_NO.sub("", MARKS.sub("", reply))
    return any(_asks_about(view, offer, book) for book in written_in(view))


def _asks_about(view: str, offer: Offer, book: Phrasebook) -> bool:
    if not book.full_stop:
        # Thai marks the end of a sentence with a polite word and a space.
        for polite in reversed(book["please"].finditer(view)):
            if view[polite.end() :].startswith(" "):
                view = view[: polite.end()] + "\n" + view[polite.end() :]
    said = [sentence.strip() for sentence in _SENTENCE.findall(view)]
    marks = ("?", "？", "؟", ";") if book.letters.match("α") else ("?", "？", "؟")
    questions = [each for each in said if each.rstrip("!").endswith(marks) or book["confirm"].search(each)]
    proposals = [each for each in said if book[_action(offer)].search(each)]
    if not questions or not proposals:
        return False

    def is_about_it(question: str) -> bool:
        if _doubts(book["confirm"].blank(question), book) or book["asking"].leading(question.lstrip("¿")):
            return False
        words = _content(book["yes"].blank(question), offer, book)
        if not words:
            return True
        others = [word for word in words if not _names_subject(word, offer, book)]
        return question in proposals and len(others) < len(words) and len(others) <= _MOST_OTHER_WORDS

    is_named = _names_subject(view, offer, book) or not any(_content(each, offer, book) for each in proposals)
    return is_named and all(map(is_about_it, questions))


def _answer(text: str) -> str:
    return _PUNCTUATION.sub(" ", MARKS.sub("", plain(text))).strip()


def _action(offer: Offer) -> ListName:
    return "deleting" if offer.action == "forget" else "saving"


def _doubts(view: str, book: Phrasebook) -> bool:
    view = book["please"].blank(view)
    return bool(book["doubt"].search(view) or book["not"].search(view))


def _content(view: str, offer: Offer, book: Phrasebook) -> list[str]:
    """Its words, without those that any offer and any answer may hold."""
    rest = view
    for name in (_action(offer), "please", *_ORDINARY, *_PERSONS):
        for found in book[name].finditer(view):
            rest = rest[: found.start()] + " " * len(found.group()) + rest[found.end() :]
    words = bare(re.sub("[\u3040-\u309f]", " ", rest)).split()
    return [word for word in words if len(word) > 1 and re.search(r"[^\W\d]", word)]


def _names_subject(view: str, offer: Offer, book: Phrasebook) -> bool:
    """By the beginning of a word, since the reply may have it in another case."""
    text = f" {bare(view)}"
    for word in _content(plain(" ".join((offer.text, *offer.subjects))), offer, book):
        beginning = word[: max(_STEM_CHARS, len(word) - 3)]
        if (f" {beginning}" if book.is_latin else beginning) in text:
            return True
    return False
