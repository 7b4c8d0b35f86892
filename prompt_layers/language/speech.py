"""Which part of a message is the user's own words.

Foreign text is overwritten rather than cut out, so that a position in the result is a position in the message.
"""

import re
from dataclasses import dataclass
from itertools import takewhile

from prompt_layers.language import phrasebooks
from prompt_layers.language.rules import QUOTED, Language, Languages, RuleName, cued, plain, spoken_in
from prompt_layers.language.words import sentences
from prompt_layers.limits import COMMANDS, MESSAGE_CHARS

_BLOCK = "\ue000"

OWN_CHARS = 4_000
"""A longer message is mostly pasted: only its first and last paragraphs are taken for the user's."""
_MOST_SENTENCES = 3 * COMMANDS
"""The number before a list's item counts as one."""
_TITLE_WORDS = 6

_FENCED = re.compile(r"(```|~~~|\"\"\"|''').*?(?:\1|\Z)|<!--.*?(?:-->|\Z)|/\*\s.*?(?:\*/|\Z)", re.S)
_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>")
_INLINE_ELEMENT = re.compile(r"<([A-Za-z][\w-]{0,40})>[^<>\n]{0,200}</\1>")
_FOREIGN_LINE = re.compile(
    r"^(?: {0,3}>|[ \t]{0,40}(?://|#|\$ )|(?: {4}|\t)(?![ \t]{0,40}(?:[-*•]|\d+[.)]) )).*|^.*(?:[{}]|\);)\r?$", re.M
)
_MAIL = re.compile(r"^(?:[\w-]{2,12}[:：].*\n)*?(?:subject|sent|тема|主题)[:：]|^-{2,20} ?\w+ message", re.M | re.I)
_GREETING_LINE = re.compile(
    r"\S\s*\n[ \t]*(?:(?:hi|hey|hello|dear|good (?:morning|afternoon)|hallo|liebe[rs]?|sehr geehrter?|hola"
    r"|estimad[oa]s?|querid[oa]s?|bonjour|salut|ch[eè]re?|ciao|gentile|olá|prezad[oa]s?|cześć|dzień dobry|hej|hoi|beste"
    r"|здравствуйте|привет|уважаем\w+)\b|[你您]好)",
    re.I,
)
_RULED = re.compile(r"^(-{3,80}|={3,80})\r?\n.+?^\1\r?$", re.M | re.S)
_SPEAKER = re.compile(r"^(?:\[[^\]\n]{1,30}\] ?)?([^\W\d_a-zа-я]\w{0,19}(?: [A-ZА-Я]\w{1,19})?)(?:: |：)(?=\S)", re.M)
_QUOTATION = re.compile(
    r"""(?<![0-9A-Za-z])"[^"]+"|“[^“”]+”|„[^„“”]+[“”]|«[^«»]+»|「[^「」]+」|『[^『』]+』|《[^《》]+》|`[^`\n]+`"""
    r"""|(?<![\w'’])['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"""
    rf"|{_INLINE_ELEMENT.pattern}"
)
_STAGE_DIRECTION = re.compile(r"(?<![*\w])\*[^\W\d]+(?: [\w,'’]+){1,20}\.?\*(?![*\w])")
_NEXT_SENTENCE = re.compile(r"\s+[^\W\da-zа-я]")
_ITEM = re.compile(r"[-*•–—]|\(?\d{1,2}[.)、）]")
_GAP = re.compile(rf"[\s{_BLOCK}]+")
_RUN = re.compile(f"{QUOTED}+")


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    """Its place in the message."""
    text: str
    """On one line."""
    view: str
    """`text` for matching: plain, with quotations overwritten."""


def own_words(text: str, languages: Languages | None = None) -> str:
    """Without code, pasted text and quotations. A quoted name or title stays, or its sentence would make no sense."""
    parts: list[str] = []
    end = 0
    for sentence in own_sentences(text, languages):
        parts += ["\n" if "\n" in text[end : sentence.start] else " ", _without_speech(sentence, languages)]
        end = sentence.end
    return "".join(parts).strip()


def own_sentences(text: str, languages: Languages | None = None) -> list[Sentence]:
    own = _without_blocks(text[:MESSAGE_CHARS], languages)
    masked = without_quotations(own)
    found: list[Sentence] = []
    end = 0
    for words in sentences(masked.replace(_BLOCK, "\n"))[:_MOST_SENTENCES]:
        start = masked.index(words, end)
        end = start + len(words)
        sentence = _sentence(text, masked, start, end)
        spoken = spoken_in(sentence.view, languages)
        if found and any(language["speech.looks_back"].match(sentence.view) for language in spoken):
            found = [each for each in found if "\n" not in text[each.end : start] and len(found) == 1]
        if (pasted := _pasted_from(sentence, masked, spoken)) is not None:
            return [*found, Sentence(start, start + pasted, sentence.text[:pasted], sentence.view[:pasted])]
        found.append(sentence)
    return found


def earnest_sentences(text: str, languages: Languages | None = None) -> list[Sentence]:
    """The user's own sentences, up to where a role play or a supposition begins, or they go off the record."""
    return list(
        takewhile(
            lambda each: not _says(each, "speech.fiction", languages) and not _is_off_record(each, languages),
            [] if _STAGE_DIRECTION.match(text) else own_sentences(text, languages),
        )
    )


def off_the_record(text: str, languages: Languages | None = None) -> bool:
    """The user asks that what they say here not be kept."""
    return any(_is_off_record(sentence, languages) for sentence in own_sentences(text, languages))


def letter_start(text: str) -> int:
    """Where a line greets someone after the message has begun, as a pasted letter does. Else the text's length."""
    greeting = _GREETING_LINE.search(text, 0, OWN_CHARS)
    return greeting.start() + 1 if greeting else len(text)


def without_quotations(text: str) -> str:
    return _QUOTATION.sub(_overwrite_quotation, text)


def _is_off_record(sentence: Sentence, languages: Languages | None) -> bool:
    return _says(sentence, "speech.secret", languages) or phrasebooks.is_off_record(sentence.view)


def _says(sentence: Sentence, rule: RuleName, languages: Languages | None) -> bool:
    return any(language[rule].search(sentence.view) for language in spoken_in(sentence.view, languages))


def _sentence(text: str, masked: str, start: int, end: int) -> Sentence:
    words, view = text[start:end], masked[start:end]
    if "  " in words or not words.isprintable():
        kept = [at for at, char in enumerate(words) if not (char.isspace() and words[at - 1].isspace())]
        words, view = ("".join(" " if each[at].isspace() else each[at] for at in kept) for each in (words, view))
    return Sentence(start, end, words, plain(view))


def _pasted_from(sentence: Sentence, masked: str, spoken: list[Language]) -> int | None:
    """Where "Translate this:" hands over to a text with no marked end. All that follows is then foreign."""
    for language in spoken:
        if handover := language["speech.handover"].match(sentence.view):
            gap = _GAP.match(masked, sentence.end)
            rest = sentence.view[handover.end() :].strip() or masked[gap.end() if gap else sentence.end :][:1]
            if handover.end() == len(sentence.view):
                between = gap.group() if gap else ""
                if _BLOCK in between or not ("\n" in between or sentence.view.endswith((":", "："))):
                    continue
            if rest and not rest.startswith(QUOTED):
                return handover.end()
    return None


def _without_blocks(text: str, languages: Languages | None) -> str:
    text = _without_elements(_FENCED.sub(_overwrite, text))
    text = _FOREIGN_LINE.sub(_overwrite, text) if "\n" in text or text[:1] in ">#/" else text
    if len(text) - text.count(_BLOCK) > OWN_CHARS and not _opens_list(text, languages):
        text = _first_and_last_paragraph(text)
    if "\n" in text:
        text = _RULED.sub(_overwrite, text)
        starts = [found.start() for found in (_MAIL.search(text), _dialogue(text, languages)) if found]
        text = text[: min(starts, default=len(text))]
    return text


def _without_elements(text: str) -> str:
    at = 0
    for _ in range(100):
        if not (tag := _TAG.search(text, at)):
            break
        closing = f"</{tag[1]}>"
        at = tag.end()
        if not _INLINE_ELEMENT.match(text, tag.start()) and (end := text.find(closing, at)) >= 0:
            at = end + len(closing)
            text = text[: tag.start()] + _BLOCK * (at - tag.start()) + text[at:]
    return text


def _first_and_last_paragraph(text: str) -> str:
    text, half = text.rstrip(), OWN_CHARS // 2
    first = text[:half].partition("\n\n")[0].partition("\n\r\n")[0]
    last = text[max(text.rfind("\n\n"), text.rfind("\n\r\n"), 0) :]
    if len(last) > half or len(first) + len(last) > len(text):
        return first
    return first + _BLOCK * (len(text) - len(first) - len(last)) + last


def _dialogue(text: str, languages: Languages | None) -> re.Match[str] | None:
    """The first line of a pasted chat. "Remember:" names no speaker, and nor do the labels of a list under it."""
    labels = [label for label in _SPEAKER.finditer(text) if not cued(plain(label[1]), languages)]
    if len({label[1] for label in labels}) < 2:
        return None
    heading = text[: labels[0].start()].rstrip().rpartition("\n")[2]
    return None if _is_list_heading(heading, languages) else labels[0]


def _opens_list(text: str, languages: Languages | None) -> bool:
    """Its first line asks to remember the items under it, so all of them are the user's own words."""
    heading, _, rest = text.lstrip().partition("\n")
    return bool(_ITEM.match(rest.lstrip())) and _is_list_heading(heading[:200].rstrip(), languages)


def _is_list_heading(line: str, languages: Languages | None) -> bool:
    view = plain(line)
    return any(language["intent.pointer"].match(view) for language in cued(view, languages))


def _overwrite(found: re.Match[str]) -> str:
    return _BLOCK * len(found.group())


def _overwrite_quotation(found: re.Match[str]) -> str:
    quotation = found.group()
    ends_sentence = quotation[-2] in ".!?" and _NEXT_SENTENCE.match(found.string, found.end())
    return QUOTED * (len(quotation) - 1) + ("." if ends_sentence else QUOTED)


def _without_speech(sentence: Sentence, languages: Languages | None) -> str:
    def kept(run: re.Match[str]) -> str:
        words = sentence.text[run.start() : run.end()]
        view = plain(words)
        personal = any(language["clauses.personal"].search(view) for language in spoken_in(view, languages))
        speaks = personal or cued(view, languages)
        return "…" if speaks or len(words.split()) > _TITLE_WORDS or len(words) > 60 else words

    parts: list[str] = []
    end = 0
    for run in _RUN.finditer(sentence.view):
        words = kept(run)
        parts += [sentence.text[end : run.start()], words]
        # The view shows a full stop in place of the closing mark of a quotation that ends its sentence.
        end = run.end() + (words == "…" and sentence.view[run.end() :] == "." != sentence.text[run.end() :])
    return "".join([*parts, sentence.text[end:]])
