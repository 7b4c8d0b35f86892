"""What a message says besides its commands."""

from collections.abc import Sequence

from prompt_layers.language import phrase_clauses, phrasebooks
from prompt_layers.language.clauses import Clause, past_opener, trim
from prompt_layers.language.keywords import content_terms
from prompt_layers.language.rules import Languages, language_of, plain
from prompt_layers.language.words import sentences
from prompt_layers.limits import MESSAGE_CHARS

_MOST_COURTESIES = 10
"""Past so many other sentences, it no longer matters whether one more is a "danke"."""


def other_sentences(text: str, taken: Sequence[range], languages: Languages | None) -> list[str]:
    """What the message says besides its commands and its courtesies, pasted text included."""
    rest, end = "", 0
    for span in taken:
        rest += text[end : span.start] + "\n"
        end = max(end, span.stop)
    found: list[str] = []
    for sentence in sentences((rest + text[end:])[:MESSAGE_CHARS]):
        view = plain(sentence)
        language = language_of(view, languages)
        for pattern in (*language["answers.courtesy"].patterns, *language["answers.yes"].patterns):
            view = pattern.sub(" ", view)
        books = phrasebooks.written_in(view) if len(found) < _MOST_COURTESIES else []
        if any(phrase_clauses.holds_only(view, book) for book in books):
            continue
        if content_terms(view, languages) or sentence.endswith(("?", "？")):
            found.append(sentence)
    return found


def is_request(text: str, languages: Languages | None) -> bool:
    view = plain(text)
    if view.endswith("؟") or any(phrase_clauses.is_request(view, book) for book in phrasebooks.written_in(view)):
        return True
    language = language_of(view, languages)
    task = language["clauses.task"].match(view, past_opener(view, 0, language))
    return bool(task or trim(Clause(text, view), language)[1] or language["clauses.request"].search(view, 1))
