"""The parts of an analysed message that could stand for it: the user's own, on a subject, and no command."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.language import intent, privacy, speech, words
from prompt_layers.language.analysis import Analysis, Clause, Sentence
from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.features import EDGE
from prompt_layers.language.words import width
from workers.summaries.small_talk import is_small_talk
from workers.summaries.substance import substance

SNIPPET_WIDTH = 120
TITLE_WIDTH = 64

_ASKING = ("request", "frame", "role")
_QUESTION_MARKS = ("?", "？", "؟")
_PAUSE = re.compile(r"[,;:，；：、،–—]|\s-\s")
_CODE_SIGNS = re.compile(r"[{}=|\\<>]|\w[./_]\w+[./_]\w|\w\(\w*\)|\d:\d\d:\d|[a-z]Error\b|^Traceback")
_TITLE_SUBSTANCE = 0.9
_PART_TITLE_SUBSTANCE = 1.5
"""A request that is only a part of its message often leans on the rest: "what should I install first?"."""
_GREETING_SUBSTANCE = 2
"""A clause that tells more than this only resembles small talk."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    text: str
    """Screened for privacy, and no wider than a snippet."""
    asks: bool
    about_user: bool
    sensitive: bool
    title: str
    """A part of `text` that could be the conversation's title, or ""."""


def excerpts(
    message: str, analysis: Analysis, analyzer: Analyzer, *, allow_sensitive: bool, requests_only: bool = False
) -> list[Excerpt]:
    found = []
    for sentence, is_earnest in _own_sentences(message, analysis):
        clauses = _without_small_talk(sentence.clauses, analyzer)
        if not clauses:
            continue
        if (requests_only or not is_earnest) and not all(each.kind in _ASKING for each in clauses):
            continue
        # The rest of such a sentence goes too: "can I drink on it?" gives away what stood beside it.
        sensitive = any(each.is_sensitive for each in (sentence.whole, *sentence.clauses))
        if sensitive and not allow_sensitive:
            continue
        asks = _asks(sentence)
        about_user = any(each.kind in ("fact", "change", "end", "event") for each in clauses)
        if len(_CODE_SIGNS.findall(sentence.text)) > (2 if asks else 0):
            continue
        if not (text := _screened(sentence, clauses, allow_sensitive)):
            continue
        is_alone = len(analysis.sentences) == 1
        title = _title(text, sentence, clauses, is_alone) if asks or is_alone else ""
        found.append(Excerpt(text, asks, about_user, sensitive, title))
    return found


def fit(text: str, limit: float) -> str:
    """Cut to a width, at the end of a clause where one is near."""
    if width(text) <= limit:
        return " ".join(text.split())
    room = int(len(text) * limit / width(text))
    while width(text[:room]) > limit - 3:
        room -= 1
    clause_end = max(text.rfind(mark, 0, room) for mark in (", ", " - ", " – ", " — ", "; ", "，"))
    return text[:clause_end] + "…" if clause_end > 0.6 * room else words.shorten(text, room)


def _asks(sentence: Sentence) -> bool:
    clauses = (sentence.whole, *sentence.clauses)
    return sentence.text.endswith(_QUESTION_MARKS) or any(each.kind in _ASKING for each in clauses)


def _own_sentences(message: str, analysis: Analysis) -> Iterator[tuple[Sentence, bool]]:
    """Those outside commands, each with whether it is said in earnest."""
    commands = [span for span, _ in intent.locate(message)]
    earnest = {each.start for each in speech.earnest_sentences(message)}
    points_back = _ends_with_frame(message, analysis)
    for sentence in analysis.sentences:
        end = sentence.start + len(sentence.text)
        if not any(span.start < end and sentence.start < span.stop for span in commands):
            yield sentence, sentence.start in earnest and not points_back
        hands_over = sentence.text.endswith((":", "：")) and sentence.whole.kind in _ASKING
        if hands_over or sentence.start not in earnest:
            return


def _ends_with_frame(message: str, analysis: Analysis) -> bool:
    """As with a closing "translate that", which is about the text before it."""
    clauses = analysis.sentences[-1].clauses if analysis.sentences else ()
    if not clauses or clauses[-1].kind != "frame":
        return False
    return message.rstrip(EDGE + "?？\n").endswith(clauses[-1].text.rstrip("?？"))


def _without_small_talk(clauses: Sequence[Clause], analyzer: Analyzer) -> Sequence[Clause]:
    """From the first clause that is no small talk to the last."""
    telling = [
        number
        for number, clause in enumerate(clauses)
        if substance(clause.text) > _GREETING_SUBSTANCE
        or not is_small_talk(analyzer.read(clause.text), analyzer.encoder)
    ]
    return clauses[telling[0] : telling[-1] + 1] if telling else ()


def _screened(sentence: Sentence, clauses: Sequence[Clause], allow_sensitive: bool) -> str:
    """The clauses as a snippet; "" if they may not be one."""
    # Screened whole, since a cut could drop the very word that shows it to be private.
    screened = privacy.screen_passage(sentence.text, allow_sensitive=allow_sensitive) or ""
    if screened == sentence.text:
        return fit(_around_request(sentence, clauses), SNIPPET_WIDTH)
    # Words that the rules put in must not be quoted as the user's.
    is_own = set(words.terms(screened)) <= set(words.terms(sentence.text))
    return fit(screened, SNIPPET_WIDTH) if is_own else ""


def _around_request(sentence: Sentence, clauses: Sequence[Clause]) -> str:
    """Leading clauses give way, if the request would be cut off otherwise."""
    end = len(sentence.text) if clauses[-1] is sentence.clauses[-1] else clauses[-1].end
    request = next((each for each in clauses if each.kind == "request"), clauses[0])
    first = next(each for each in clauses if each is request or _fits(sentence.text[each.start : request.end]))
    before = sentence.text[: first.start]
    # The cutting drops "also" and "hey,", but now and then a word that belongs to the clause.
    keeps_start = first is sentence.clauses[0] and not _PAUSE.search(before)
    return sentence.text[0 if keeps_start else first.start : end]


def _fits(text: str) -> bool:
    return width(text) <= SNIPPET_WIDTH


def _title(text: str, sentence: Sentence, clauses: Sequence[Clause], is_alone: bool) -> str:
    """The whole excerpt if it is short, or else a request in it that stands between pauses."""
    if sentence.whole.text[len(sentence.text) :][:1] == " ":
        return ""  # A frame ended it in mid-flow.
    options = [text, *(each.text for each in clauses if each.kind == "request" and _is_set_off(each, sentence))]
    for option in options:
        least = _TITLE_SUBSTANCE if is_alone and option == text else _PART_TITLE_SUBSTANCE
        is_phrase = len(words.terms(option)) > 1 and substance(option) >= least
        if is_phrase and option in text and width(option) <= TITLE_WIDTH:
            return option.rstrip(".。:：")
    return ""


def _is_set_off(clause: Clause, sentence: Sentence) -> bool:
    """A cut in running words may fall inside a phrase, and leave "write a 3 line"."""
    before = sentence.text[: clause.start].rstrip()
    after = sentence.text[clause.end :]
    return (not before or bool(_PAUSE.match(before[-1]))) and (not after.strip(EDGE) or bool(_PAUSE.match(after)))
