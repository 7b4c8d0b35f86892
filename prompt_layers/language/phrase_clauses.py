"""The little grammar that a phrasebook gives: where a command's body stands, and what kind of clause it is."""

import re
from dataclasses import dataclass

from prompt_layers.language.clauses import Clause
from prompt_layers.language.phrasebooks import ListName, Phrasebook
from prompt_layers.language.rules import QUOTED
from prompt_layers.language.speech import Sentence
from prompt_layers.language.word_lists import GAP, MARKS, WordList

_PAUSE = re.compile(r"[,;:.] |[，；：、،।؟]\s*| ?[—–] ?| - | (?=¿)")
_COLON = re.compile(r"[ ,]*(?:[:：—–]|- )")
_EDGE = GAP + ";:.!?…-—–；：。！？¿¡؟।~\u00a0\u202f"
_SUFFIX = re.compile(r"'\w{1,4}$")
_CONTENT = re.compile(r"[^\W\u3040-\u309f]")
"""Hiragana that is left over is grammar."""
_MOST_STARTS = 8
_SHORTEST_STATEMENT = 3


@dataclass(frozen=True, slots=True)
class Body:
    """What a command is about."""

    clause: Clause
    after_that: bool = False
    after_colon: bool = False
    rest: str = ""
    """The question or the task that follows."""


def clause_of(sentence: Sentence) -> Clause:
    if not MARKS.search(sentence.text):
        return Clause(sentence.text, sentence.view)
    kept = [at for at, char in enumerate(sentence.text) if not MARKS.match(char)]
    return Clause("".join(sentence.text[at] for at in kept), "".join(sentence.view[at] for at in kept))


def starts(clause: Clause) -> list[int]:
    """Where a command may begin."""
    return [0, *(pause.end() for pause in _PAUSE.finditer(clause.view))][:_MOST_STARTS]


def trimmed(clause: Clause, book: Phrasebook) -> Clause:
    """Without punctuation and courtesies at its ends."""
    clause = clause.stripped()
    view = book["please"].blank(clause.view)
    end = len(view.rstrip(_EDGE))
    if view[:end].endswith(QUOTED) and clause.text[end : end + 1] not in _EDGE:
        end += 1
    return clause[len(view) - len(view.lstrip(_EDGE)) : end]


def holds_only(view: str, book: Phrasebook, *names: ListName) -> bool:
    """It has no words but courtesies and those of these lists."""
    for name in (*names, "please"):
        view = book[name].blank(view)
    return not _CONTENT.search(view)


def has_question_mark(clause: Clause) -> bool:
    return clause.view.rstrip(" !)").endswith(("?", "？", "؟"))


def is_question(view: str, book: Phrasebook) -> bool:
    """By its words, as the mark may be missing."""
    asking = book["asking"]
    return bool(asking.search(view) if book.verb_last else asking.leading(view) or asking.trailing(view))


def is_request(view: str, book: Phrasebook) -> bool:
    view = book["please"].blank(view).strip(_EDGE)
    if joint := book["and"].leading(view):
        view = view[joint.end() :]
    task = book["tasks"].search(view) if book.verb_last else book["tasks"].leading(view)
    return bool(task or book["can_you"].leading(view)) or is_question(view, book)


def is_statement(view: str, book: Phrasebook) -> bool:
    return bool(book["i"].leading(view) or book["i_verbs"].search(view) or book["verbs"].search(view))


def is_personal(view: str, book: Phrasebook) -> bool:
    """It states something of the user: "I live…", "my dog is…"."""
    if negation := book["not"].leading(view):
        view = view[negation.end() :]
    if book["i"].leading(view) or book["i_verbs"].leading(view) or (book.verb_last and book["i_verbs"].search(view)):
        return True
    opening = " ".join(view.split()[:_SHORTEST_STATEMENT])
    return bool(book["my"].search(opening) and book["verbs"].search(view))


def is_order(view: str, book: Phrasebook) -> bool:
    """It tells the assistant how to answer."""
    names: tuple[ListName, ...] = ("please", "can_you", "always")
    for name in names:
        view = book[name].blank(view)
    if book.verb_last:
        return bool(book["orders"].trailing(view.strip(_EDGE)))
    return bool(book["orders"].leading(book["not"].blank(view))) or is_conditional_task(view, book)


def is_conditional_task(view: str, book: Phrasebook) -> bool:
    """As in "wenn ich nach Code frage, zeig mir die Tests". The task is for later, not for now."""
    names: tuple[ListName, ...] = ("please", "from_now", "that")
    for name in names:
        view = book[name].blank(view)
    condition, *rest = _PAUSE.split(view.lstrip(_EDGE), maxsplit=1)
    find = WordList.search if book.verb_last else WordList.leading
    return bool(rest and find(book["when"], condition) and find(book["tasks"], rest[0]))


def without_request(clause: Clause, book: Phrasebook, *, unpunctuated: bool = True) -> tuple[Clause, str]:
    """The clause up to a question or a task that follows it, and that rest."""
    view = clause.view
    pauses = [pause for pause in _PAUSE.finditer(view) if not pause.group().startswith((":", "："))]
    pauses = [pause for pause in pauses if not holds_only(view[: pause.start()], book, "from_now")]
    pauses = [pause for pause in pauses if not holds_only(view[pause.end() :], book)]
    cuts = [
        pause.start()
        for pause in (pauses[-1:] if book.verb_last else pauses)
        if view[pause.end() :].startswith("¿") or is_request(view[pause.end() :], book)
    ]
    if is_conditional_task(view, book):
        cuts = cuts[1:]
    if not cuts and pauses and has_question_mark(clause) and not book["can_you"].search(view):
        cuts = [pauses[-1].start()]
    if not cuts and unpunctuated and not book.verb_last:
        joints = [each for each in book["and"].finditer(view) if is_request(view[each.end() :], book)]
        found = [*joints, *book["asking"].finditer(view)]
        if has_question_mark(clause):  # Otherwise "puede" is as likely "she can" as "can you".
            found += book["can_you"].finditer(view)
        cuts = [each.start() for each in found if len(view[: each.start()].split()) > 1]
        cuts = [cut for cut in cuts if len(view[cut:].split()) > 1]
    return (clause[: min(cuts)], view[min(cuts) :]) if cuts else (clause, "")


def body_of(clause: Clause, verbs: WordList, book: Phrasebook, *, may_go_on: bool = True) -> Body | None:
    """What one of the verbs governs, before it or after it. None if there is no such command, or it is a question.

    Without `may_go_on`, a verb at the end must end the sentence: 忘れて、… means "I forgot it, and…".
    """
    clause = clause[len(clause.view) - len(clause.view.lstrip(_EDGE)) :]
    view = book["please"].blank(clause.view)
    if joint := book["and"].leading(view):
        view = " " * joint.end() + view[joint.end() :]
    if book.verb_last and (pointer := book["this"].leading(view)) and verbs.leading(view[pointer.end() :]):
        view = " " * pointer.end() + view[pointer.end() :]
    is_polite = bool(book["can_you"].search(view))
    may_ask = is_polite or not has_question_mark(clause)
    inside = verbs.enclosed(view.rstrip(_EDGE))
    if inside and may_ask:
        return _body_after(clause[inside], book)
    if verb := verbs.leading(view):
        after, rest = without_request(clause[verb.end() :], book)
        body = _body_after(after, book, rest)
        is_parted = body.after_that or body.after_colon or after.view[:1] in ",、،" or not body.clause.view
        if (may_ask or rest) and (is_parted or not book.verb_last):
            return body
    if not book.verb_last:
        return None
    for verb in reversed(verbs.finditer(view)):
        rest = view[verb.end() :].strip(_EDGE)
        is_parted = clause.view[verb.end() : verb.end() + 1] in _EDGE
        goes_on = may_go_on and is_parted and (is_request(rest, book) or not may_ask)
        if (goes_on if rest else may_ask) and not book["not_own"].search(view):
            return _body_before(clause[: verb.start()], book, rest)
    return None


def _body_after(clause: Clause, book: Phrasebook, rest: str = "") -> Body:
    view = book["please"].blank(clause.view)
    if later := book["from_now"].leading(view) or book["note"].leading(view):
        view = " " * later.end() + view[later.end() :]
    colon = _COLON.search(view)
    if colon and holds_only(view[: colon.start()], book, "this", "that", "me", "stop"):
        return Body(trimmed(clause[colon.end() :], book).unquoted(), after_colon=True, rest=rest)
    that = book["that"].leading(view)
    body = trimmed(clause[that.end() if that else 0 :], book).unquoted()
    return Body(body, after_that=bool(that), rest=rest)


def _body_before(clause: Clause, book: Phrasebook, rest: str) -> Body:
    clause = trimmed(clause, book)
    that = book["that"].trailing(clause.view)
    pointer = book["this"].trailing(clause.view)
    ending = that or (pointer if pointer and is_statement(clause.view[: pointer.start()], book) else None)
    body = trimmed(clause[: ending.start() if ending else None], book).unquoted()
    return Body(body, after_that=bool(that) and is_statement(clause.view, book), rest=rest)


def topic_of(body: Clause, book: Phrasebook) -> Clause | None:
    """The X of "everything about X"."""
    lead = book["about"].leading(body.view)
    inside = book["about"].enclosed(body.view) or (slice(lead.end(), None) if lead else None)
    return None if inside is None else trimmed(body[inside], book).unquoted()


def without_articles(topic: Clause, book: Phrasebook) -> Clause:
    """All of a topic's words must stand in a passage, so "my" and "the" would hide most passages."""
    for _ in range(3):
        word = book["my"].leading(topic.view) or (book["stop"].leading(topic.view) if book.spaced else None)
        if word and (rest := topic[word.end() :].stripped()).view:
            topic = rest
    word = book["my"].trailing(topic.view) or (book["stop"].trailing(topic.view) if book.spaced else None)
    if ending := word or _SUFFIX.search(topic.view):
        return topic[: ending.start() or None].stripped()
    return topic


def statements(body: Body, book: Phrasebook) -> list[Clause]:
    """Its parts, as at "and that", each worded as a main clause."""
    clause = body.clause
    parts = []
    start = 0
    for joint in book["and"].finditer(clause.view) if book.spaced else ():
        rest = clause.view[joint.end() :]
        that = book["that"].leading(rest)
        is_new = that or book["i"].leading(rest) or book["i_verbs"].leading(rest)
        if is_new and joint.start() > start and is_statement(clause.view[start : joint.start()], book):
            parts.append(clause[start : joint.start()])
            start = joint.end() + (that.end() if that else 0)
    parts = [trimmed(part, book) for part in (*parts, clause[start:])]
    if body.after_that and book.verb_last_after_that:
        parts = [_verb_second(part, book) for part in parts]
    return [_restated(part, book) for part in parts]


def _verb_second(clause: Clause, book: Phrasebook) -> Clause:
    """Words "ich in Bonn wohne" as "ich wohne in Bonn". It stays as it is unless the subject and the verb are known."""
    end = None
    if subject := book["i"].leading(clause.view):
        end = subject.end()
    elif (owner := book["my"].leading(clause.view)) and len(clause.view.split()) <= 5:
        noun = re.match(r" \S+", clause.view[owner.end() :])
        end = owner.end() + noun.end() if noun else None
    verbs = book["i_verbs" if subject else "verbs"].finditer(clause.view)
    if end is None or len(verbs) != 1 or verbs[0].start() <= end + 1 or "," in clause.view:
        return clause
    first, last = verbs[0].start() - 1, verbs[0].end()
    return clause[:end] + clause[first:last] + clause[end:first] + clause[last:]


def _restated(clause: Clause, book: Phrasebook) -> Clause:
    for said, plain_form in book.restated.items():
        if said.startswith("-") and clause.view.endswith(said[1:]):
            return clause[: 1 - len(said)] + Clause(plain_form, plain_form)
        if clause.view.startswith(f"{said} "):
            return Clause(plain_form, plain_form) + clause[len(said) :]
    return clause


def as_sentence(clause: Clause, book: Phrasebook) -> str:
    text = clause.text
    if text.partition(" ")[0].islower():
        text = text[0].upper() + text[1:]
    return text + book.full_stop
