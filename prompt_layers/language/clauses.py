"""Cutting a clause out of a sentence, and making it read as a sentence of its own."""

import re
from dataclasses import dataclass

from prompt_layers.language.rules import QUOTED, Language, plain

BULLET = re.compile(r"(?:[-*•・–—]|\(?\d{1,3}[.)、）]|[a-z]\)) ?(?:\[[ x]\] )?(?!\d)")

_PAUSE = re.compile(r"[,;:] |[，；：、(（]| ?[—–] ?| --? |\.\.\. ?")
_EDGE = " ,;:.!?…-—–，；：。！？、~～"
_WRAPPED = re.compile(rf"{QUOTED}+\.?")
_EMOJI = re.compile(r"(?:[\u2600-\u27bf\U0001f300-\U0001faff\ufe0f\u200d]| [:;]-?[)d]){1,20}$")
_LONGEST_SENTENCE = 1_000
_MOST_STARTS = 12
_MOST_PARTS = 6


@dataclass(frozen=True, slots=True)
class Clause:
    text: str
    view: str

    def __getitem__(self, part: slice) -> "Clause":
        return Clause(self.text[part], self.view[part])

    def __add__(self, other: "Clause") -> "Clause":
        return Clause(self.text + other.text, self.view + other.view)

    def stripped(self) -> "Clause":
        view = _EMOJI.sub("", self.view).rstrip(_EDGE)
        if view.endswith((")", "）")) and "(" not in view and "（" not in view:
            view = view.rstrip(")）" + _EDGE)
        # A full stop in the view alone is the closing mark of a quotation.
        end = len(view) + (view.endswith(QUOTED) and self.text[len(view) : len(view) + 1] not in _EDGE)
        return self[len(view) - len(view.lstrip(_EDGE)) : end]

    def unquoted(self) -> "Clause":
        """The words inside, if all of it stands in quotation marks."""
        if not _WRAPPED.fullmatch(self.view) or self.text.startswith("<"):
            return self
        return Clause(self.text[1:-1], plain(self.text[1:-1])).stripped()


@dataclass(frozen=True, slots=True)
class Start:
    """A place where a clause may begin."""

    pause: int
    """Where the clause before it ends."""
    at: int
    """Its first word, past "please", "by the way" and the like."""
    joined: bool
    """A conjunction leads to it."""


def starts(view: str, language: Language) -> list[Start]:
    breaks = [(found.start(), found.end(), False) for found in _PAUSE.finditer(view)]
    breaks += [(found.start(), found.end(), True) for found in language["clauses.joint"].finditer(view)]
    if len(view) > _LONGEST_SENTENCE:
        breaks = []
    found: dict[int, Start] = {}
    for pause, end, joined in [(0, 0, False), *sorted(breaks, key=lambda each: (each[0], -each[1]))[:_MOST_STARTS]]:
        at = past_opener(view, end, language)
        found.setdefault(at, Start(pause, at, joined or view[pause : pause + 1] in (";", "；")))
    return list(found.values())


def past_opener(view: str, at: int, language: Language) -> int:
    for _ in range(6):
        if not (opener := language["clauses.opener"].match(view, at)):
            break
        at = opener.end()
    return at


def trim(clause: Clause, language: Language, past: int = 1) -> tuple[Clause, bool]:
    """Without a request that follows it and closing pleasantries; and whether what is left is a question.

    A request that begins before `past` stays.
    """
    asks = clause.view.rstrip(" !)").endswith(("?", "？"))
    if request := language["clauses.request"].search(clause.view, past):
        clause, asks = clause[: request.start()], False
    clause = clause.stripped()
    for _ in range(4):
        if not (tail := language["clauses.tail"].search(clause.view, 1)):
            break
        clause, asks = clause[: tail.start()].stripped(), asks and tail.lastgroup != "tag"
    return clause, asks or bool(language["clauses.question"].search(clause.view))


def split(clause: Clause, language: Language) -> list[Clause]:
    """Its independent statements, so that each can be replaced or deleted alone."""
    joints = [(found, False) for found in language["clauses.split"].finditer(clause.view)]
    joints += [(found, True) for found in language["clauses.same_subject"].finditer(clause.view)]
    parts: list[Clause] = []
    subject, start = clause[:0], 0
    for joint, shares in sorted(joints, key=lambda each: each[0].start())[:_MOST_PARTS]:
        left, right = subject + clause[start : joint.start()], clause[joint.end() :]
        named = language["clauses.subject"].match(left.view)
        if joint.start() <= start or (shares and not named) or _leans(left, right, language):
            continue
        parts.append(left.stripped())
        subject = left[: named.end()] + _literal(language.space) if shares and named else clause[:0]
        start = joint.end()
    return [*parts, (subject + clause[start:]).stripped()]


def _leans(left: Clause, right: Clause, language: Language) -> bool:
    """One side cannot be understood without the other. The rule sees both, parted by a line break."""
    return bool(language["clauses.dependent"].search(f"{left.view}\n{right.view}"))


def _literal(text: str) -> Clause:
    return Clause(text, text)


def as_sentence(clause: Clause, language: Language) -> str:
    text = clause.text
    for found in language["clauses.capital"].finditer(clause.view):
        text = text[: found.start()] + text[found.start() : found.end()].upper() + text[found.end() :]
    first = text.partition(" ")[0].rstrip(",:").replace("'", "").replace("’", "")
    if first.isalpha() and first.islower() and language.space:
        text = text[0].upper() + text[1:]
    return text if text.endswith(('."', ".”", ".»")) else text + language.full_stop
