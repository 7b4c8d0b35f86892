"""A "remember" that is addressed to a team. The wordings are in each language's `teams.toml`."""

import functools
import re
from dataclasses import dataclass, replace

from prompt_layers.language import files, intent
from prompt_layers.language.commands import Command, Remember
from prompt_layers.limits import COMMANDS


@dataclass(frozen=True, slots=True)
class _File:
    patterns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Phrase:
    """Words such as "for the team", which were taken out of a message."""

    at: int
    """In what is left."""
    length: int
    team: str


def detect(text: str) -> tuple[Command, ...]:
    """Like `intent.detect`, and each "remember" that is for a team says so."""
    rest, phrases = _without_phrases(text)
    if not phrases:
        return intent.detect(text)
    addressed: dict[Command, Command] = {}
    for span, command in intent.locate(rest):
        inside = [each for each in phrases if each.at in span]
        if inside and isinstance(command, Remember):
            start = span.start + sum(each.length for each in phrases if each.at < span.start)
            quote = text[start : start + len(span) + sum(each.length for each in inside)]
            # An item of a list quotes only itself.
            quote = command.quote if command.quote in text and len(command.quote) < len(span) else quote
            addressed[command] = replace(command, quote=quote, team=inside[0].team)
    if not addressed:
        return intent.detect(text)
    return tuple(addressed.get(command, command) for command in intent.detect(rest))


def _without_phrases(text: str) -> tuple[str, list[_Phrase]]:
    found = [match for pattern in _patterns() for match in pattern.finditer(text)]
    found.sort(key=lambda match: match.start("phrase"))
    rest = ""
    end = 0
    phrases = []
    for match in found[:COMMANDS]:
        if match.start("phrase") >= end:
            rest += text[end : match.start("phrase")]
            end = match.end("phrase")
            phrases.append(_Phrase(len(rest), len(match["phrase"]), match["name"] or ""))
    return rest + text[end:], phrases


@functools.cache
def _patterns() -> list[re.Pattern[str]]:
    return [re.compile(each, re.IGNORECASE) for file in files.read_all("teams", _File) for each in file.patterns]
