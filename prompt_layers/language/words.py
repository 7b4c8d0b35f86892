"""Text as sentences and terms, in any script."""

import re
import threading
import unicodedata

import Stemmer

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af\u0e00-\u0e7f"
_WORD = re.compile(rf"([{UNSPACED}]+)|[^\W{UNSPACED}]+(?:[.@/:+-][^\W{UNSPACED}]+)*")
_DEVANAGARI_WORD = re.compile("[\u0900-\u0963]+")
_JOINER = re.compile(r"[.@/:+_-]")
_CODE_NAME = re.compile(r"(?<![\w@./])(?!\w+[cC]ase\b)(?:[a-z]{2,}[A-Z][a-z]\w*|_*[A-Za-z]\w*_\w+|\w+\(\))(?![\w@])")
_CYRILLIC = re.compile("[а-я]")
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？；])|\n+")
_ABBREVIATION = re.compile(r"(?:\b(?:mr|mrs|ms|dr|prof|st|vs|e\.g|i\.e|approx|ул|им|т\.е|г)|\b(?-i:[A-HJ-Z]))\.$", re.I)


class _Stemmers(threading.local):
    """A stemmer keeps state, so each thread has its own. Their caches are off: they would keep deleted words."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)
        self.russian = Stemmer.Stemmer("russian", 0)


_stemmers = _Stemmers()


def terms(text: str) -> list[str]:
    """Stemmed words in order, common ones included.

    Scripts without spaces give pairs of characters. An identifier such as `ERR_4711` or an e-mail address
    gives itself, unstemmed, and then its parts.
    """
    found: list[str] = []
    for match in _WORD.finditer(fold(text)):
        word = match.group()
        if match.group(1):
            found += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        elif _JOINER.search(word):
            found.append(word)
            found += [stem(part) for part in _JOINER.split(word) if part]
        else:
            found.append(stem(word))
    return found


def devanagari_words(text: str) -> list[str]:
    """`terms` cuts these at every vowel sign, into pieces that nearly any sentence holds."""
    return [] if text.isascii() else _DEVANAGARI_WORD.findall(fold(text))


def topic_terms(text: str) -> set[str]:
    """All that a topic's trace is looked for among."""
    return {*terms(text), *devanagari_words(text)}


def names_code(text: str) -> bool:
    """It holds a name such as `getUser` or `parse_config`. "snake_case" itself names a style."""
    return bool(_CODE_NAME.search(text))


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("ё", "е").replace("’", "'")


def stem(word: str) -> str:
    if not word.isalpha() or len(word) > 40:
        return word
    stemmer = _stemmers.russian if _CYRILLIC.match(word) else _stemmers.english
    return str(stemmer.stemWord(word))


def sentences(text: str) -> list[str]:
    """Each is a substring of `text`."""
    found: list[str] = []
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if "\n" not in end.group() and _ABBREVIATION.search(text, max(end.start() - 8, start), end.start()):
            continue
        found.append(text[start : end.start()].strip())
        start = end.end()
    return [sentence for sentence in (*found, text[start:].strip()) if sentence]


def shorten(text: str, limit: int) -> str:
    """On one line, and cut at a word where there is one."""
    text = " ".join(text.split())
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    if (space := cut.rfind(" ")) > limit // 2:
        cut = cut[:space]
    return cut.rstrip(" ,;:.-") + "…"


def width(text: str) -> float:
    """Its cost in a prompt, in characters of English."""
    return sum(1 if char < "\u0400" else 1.3 if char < "\u2e80" else 3 for char in text)


def label(name: str) -> str:
    """A name that a client gave, fit to be stored."""
    return shorten(storable(name[:400]), 100)


def storable(text: str) -> str:
    """Half an emoji is legal in JSON, but cannot be written as UTF-8."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        # Each half becomes three bad bytes. A regular expression would hold the interpreter five times as long.
        return text.encode(errors="surrogatepass").decode(errors="replace").replace("\ufffd" * 3, "\ufffd")
    return text
