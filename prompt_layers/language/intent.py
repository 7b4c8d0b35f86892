"""Instructions to remember and to forget, found in the user's own words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from prompt_layers.language import phrasebooks
from prompt_layers.language.commands import Command, Forget, Remember, Unsaved
from prompt_layers.language.phrase_reading import PhraseReading
from prompt_layers.language.remainder import is_request, other_sentences
from prompt_layers.language.rule_reading import RuleReading
from prompt_layers.language.rules import Languages, cued, plain
from prompt_layers.language.speech import Sentence, earnest_sentences
from prompt_layers.limits import COMMANDS, MESSAGE_CHARS

__all__ = ["Command", "Forget", "Remember", "Unsaved", "detect", "locate", "sets_aside"]

_MOST_CANDIDATES = 2 * COMMANDS


def detect(text: str, languages: Languages | None = None) -> tuple[Command, ...]:
    """The message's commands. A "forget" that only sets something aside for a question is none."""
    located = locate(text, languages)
    found = list(dict.fromkeys(command for _, command in located))
    if not any(isinstance(command, Forget) for command in found):
        return tuple(found)
    rest = other_sentences(text, [span for span, _ in located], languages)
    ends = dict.fromkeys([*rest[:_MOST_CANDIDATES], *rest[-_MOST_CANDIDATES:]])
    asks = any(is_request(sentence, languages) for sentence in ends)
    alone = len(found) == 1 and not rest
    return tuple(
        replace(command, alone=command.alone and alone) if isinstance(command, Forget) else command
        for command in found
        if not isinstance(command, Forget) or command.explicit or not asks
    )


def sets_aside(text: str, languages: Languages | None = None) -> bool:
    """It holds a "forget" that is not meant for memory."""
    said = [command for _, command in _locate(text, languages) if isinstance(command, Forget)]
    return len(set(said)) > sum(isinstance(command, Forget) for command in detect(text, languages))


def locate(text: str, languages: Languages | None = None) -> list[tuple[range, Command]]:
    """Each command with the part of the message that it takes up."""
    found = _locate(text, languages)
    return [(span, each) for span, each in found if not isinstance(each, Forget) or each.explicit or each.alone]


def _locate(text: str, languages: Languages | None) -> list[tuple[range, Command]]:
    view = plain(text[:MESSAGE_CHARS])
    if not cued(view, languages) and not phrasebooks.cued(view):
        return []
    said = earnest_sentences(text, languages)
    found: list[tuple[range, Command]] = []
    candidates = (readings for at in range(len(said)) if (readings := _readings(text, said, at, languages)))
    for readings in islice(candidates, _MOST_CANDIDATES):
        if not found or readings[0].sentence.start >= found[-1][0].stop:
            found += next(filter(None, (list(reading.instructions()) for reading in readings)), [])
    return found


def _readings(
    text: str, said: Sequence[Sentence], at: int, languages: Languages | None
) -> list[RuleReading | PhraseReading]:
    """In the order in which they are tried. Ukrainian is not read as Russian, nor Japanese as Chinese."""
    view = said[at].view
    books = phrasebooks.cued(view)
    spoken = cued(view, languages)
    if any(not book.is_latin for book in books):
        spoken = [language for language in spoken if language.is_latin]
    by_rules = [RuleReading(text, said, at, language, languages) for language in spoken]
    return [*by_rules, *(PhraseReading(text, said, at, book) for book in books)]
