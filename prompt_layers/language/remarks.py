"""Which of a message's marked words become guesses, and in what words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers.language import intent, speech
from prompt_layers.language.analysis import Clause, Sentence, Statement
from prompt_layers.language.clauses import Clause as Words
from prompt_layers.language.clauses import as_sentence
from prompt_layers.language.marking import Marked
from prompt_layers.language.reading import Reading
from prompt_layers.language.rules import QUOTED, language_of, plain
from prompt_layers.language.sensitive.spans import PLACEHOLDER
from prompt_layers.language.subjects import ESSENTIAL, GROUPS, group_of
from prompt_layers.language.words import width
from prompt_layers.limits import FACT_CHARS

MOST_STATEMENTS = 12

_KEEP = 0.7
_KEEP_PLAIN = 0.6
"""For what is plainly about one of the essentials, and is news or opens its sentence: "im a nurse need shoes"."""
_KEEP_UNCLEAR = 0.85
_KEEP_BELOW = 0.85
"""For one below the first line, where a paste would stand."""
_KEEP_WISH = 0.84
"""A wrong wish would shape every later answer."""
_KEEP_NAME = 0.95
"""Most names in a message are other people's."""
_KEEP_IN_REQUEST = 0.92
_KEEP_NAMED_IN_REQUEST = 0.8
_NAMED_IN_REQUESTS = frozenset({"home", "education", "vehicle", "belongings", *GROUPS["family"]})
"""A mere phrase of a request can tell of these. "My travel card" and "how much I have saved" tell nothing."""
_NEVER = 1.0
_CLEAR = 0.6
_CLEAR_IN_REQUEST = 0.75
_PLAIN = 0.85
_WHOLE = 0.85
_ABOUT_USER = 0.65
_SCRAP_WIDTH = 30
_LEAD_UP_WIDTH = 50
_CODE = re.compile(r"[{}=<>|\\`]|\w\(\)|\b[a-z]+(?:[A-Z][a-z]{3,})+\b|\b[a-z]+_[a-z_]+\b(?![\w.]*@)")
_PAUSE = re.compile("[,;，；]")
_SPEECH = re.compile(f"^{QUOTED}|{QUOTED}{{40}}")


@dataclass(frozen=True, slots=True)
class MarkedSentence:
    sentence: Sentence
    reading: Reading
    statements: list[Marked]
    referents: list[range]


@dataclass(frozen=True, slots=True)
class _Part:
    """Some words of a sentence."""

    sentence: Sentence
    clause: Clause

    def distance(self, other: "_Part") -> int:
        start = self.sentence.start + self.clause.start
        other_start = other.sentence.start + other.clause.start
        return max(start - other_start - len(other.clause.text), other_start - start - len(self.clause.text))

    @property
    def clauses(self) -> list[Clause]:
        """Those of the sentence that it touches."""
        own = self.clause
        return [each for each in self.sentence.clauses if each.start < own.end and own.start < each.end]

    @property
    def lead_up(self) -> "_Part | None":
        """The clause before it, if that is short."""
        earlier = [each for each in self.sentence.clauses if each.end <= self.clause.start]
        if not earlier or width(earlier[-1].text) > _LEAD_UP_WIDTH or _CODE.search(earlier[-1].text):
            return None
        return _Part(self.sentence, earlier[-1])

    @property
    def is_sensitive(self) -> bool:
        """Also if its sentence is, and no single clause accounts for that.

        A doubtful sentence counts only for private matters, of which the word lists find the fewest.
        """
        whole = self.sentence.whole
        is_told = whole.is_surely_sensitive or (whole.is_sensitive and whole.topic == "private")
        return self.clause.is_sensitive or (is_told and not any(each.is_sensitive for each in self.sentence.clauses))

    @property
    def topic(self) -> str | None:
        """The sensitive one that it surely discloses, alone or with the rest of its clauses."""
        return next((each.topic for each in (self.clause, *self.clauses) if each.is_surely_sensitive), None)


def lasting_statements(message: str, sentences: Sequence[MarkedSentence]) -> tuple[Statement, ...]:
    commands = [span for span, _ in intent.locate(message)]
    letter_start = speech.letter_start(message)
    earnest = {each.start: each.view for each in speech.earnest_sentences(message) if each.start < letter_start}
    stated: list[_Part] = []
    referents: list[_Part] = []
    for each in sentences:
        sentence = each.sentence
        if sentence.start not in earnest or any(sentence.start in span for span in commands):
            continue
        view = earnest[sentence.start]
        for marked in each.statements:
            part = _Part(sentence, each.reading.clause(marked.span))
            if _is_likely(marked, part, message) and _is_own_prose(sentence, part.clause, view):
                stated.append(part)
        meant = [each.reading.clause(span) for span in each.referents]
        referents += [_Part(sentence, clause) for clause in meant if _is_own_prose(sentence, clause, view)]
        if sentence.text.endswith((":", "：")) and sentence.clauses and sentence.clauses[-1].kind == "request":
            break  # What follows is the material of that request.

    found: dict[str, Statement] = {}
    for before, part in zip([None, *stated], stated, strict=False):
        own = [each for each in referents if min(stated, key=each.distance) is part]
        statement = _statement(part, min(own, key=part.distance, default=None), before)
        if statement and len(statement.text) <= FACT_CHARS:
            found.setdefault(statement.text.casefold(), statement)
    return tuple(found.values())[:MOST_STATEMENTS]


def _is_likely(marked: Marked, part: _Part, message: str) -> bool:
    chance = (marked.chance + part.clause.lasting) / 2
    is_below = "\n" in message[: part.sentence.start].lstrip()
    return chance > _least_chance(part) and (chance > _KEEP_BELOW or not is_below)


def _least_chance(part: _Part) -> float:
    clause = part.clause
    if clause.lasting_kind == "wish":
        return _KEEP_WISH
    clarity = max(clause.subjects.values())
    is_plain_news = clause.kind == "change" and clause.subject != "name" and clarity > _PLAIN
    is_plain_opening = clause.start == 0 and clause.lasting * clarity > _PLAIN
    if clause.subject in ESSENTIAL and (is_plain_news or is_plain_opening):
        return _KEEP_PLAIN
    if len(clause.text) >= _WHOLE * len(part.sentence.text):
        return _KEEP
    if clause.subject == "name":
        return _KEEP_NAME
    if not any(each.lasting > _ABOUT_USER for each in part.clauses):
        if clause.subject in _NAMED_IN_REQUESTS:
            return _KEEP_NAMED_IN_REQUEST
        is_scrap = clause.start > 0 and clarity < _CLEAR_IN_REQUEST and width(clause.text) < _SCRAP_WIDTH
        return _NEVER if is_scrap else _KEEP_IN_REQUEST
    # Words of no clear subject seldom tell anything.
    return _KEEP if clarity > _CLEAR else _KEEP_UNCLEAR


def _is_own_prose(sentence: Sentence, clause: Clause, view: str) -> bool:
    """No quotation, code, masked secret or supposition, and not past a lead-in."""
    own = view[clause.start : clause.end]
    if clause.end > len(sentence.text) or _is_supposed(sentence, view[: clause.start]):
        return False
    return not (_SPEECH.search(own) or PLACEHOLDER.search(own) or _CODE.search(clause.text))


def _is_supposed(sentence: Sentence, before: str) -> bool:
    """An "if" stands before the clause, and no pause between: "if i lived in rome and had two kids"."""
    since_pause = _PAUSE.split(before)[-1].strip()
    asks_when = since_pause.startswith("when ") and sentence.clauses[0].kind == "request"
    return not asks_when and bool(language_of(since_pause)["speech.condition"].search(since_pause))


def _statement(part: _Part, referent: _Part | None, before: _Part | None) -> Statement | None:
    """None if it makes no sense alone, and nothing explains it. `before` is the message's previous statement."""
    clause = part.clause
    view = plain(clause.text)
    language = language_of(view)
    subject = clause.subject
    is_personal = language["clauses.personal"].search(view)
    if before and group_of(before.clause.subject) == "family" and subject in ("name", "age") and not is_personal:
        referent = before
        subject = before.clause.subject
    if referent is None and language["clauses.leans"].search(view):
        referent = part.lead_up
        if referent is None and not is_personal:
            return None

    words = clause.text + ")" * (clause.text.count("(") > clause.text.count(")"))
    if not any(map(str.isalpha, words)):
        words = f"{clause.subject}: {words}"
    told = [part]
    if referent and plain(referent.clause.text) not in view:
        words += f" ({referent.clause.text})"
        told.append(referent)
    text = as_sentence(Words(words, plain(words)), language)
    topic = next((each.topic for each in told if each.topic), None)
    is_sensitive = topic is not None or any(each.is_sensitive for each in told)
    if clause.lasting_kind == "wish":
        return Statement(text, clause.text, "instruction", "answers", is_sensitive, topic)
    return Statement(text, clause.text, "fact", subject, is_sensitive, topic, clause.lasting_kind != "fact")
