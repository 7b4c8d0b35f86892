"""What themes are made of: the snippets of summaries, which are the user's own words and are screened already."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from prompt_layers.language import features, privacy, words
from prompt_layers.language.encoder.model import Encoder, Floats
from prompt_layers.language.reading import Reading
from prompt_layers.language.rules import plain
from prompt_layers.records import Citation, Snippet
from workers.summaries.substance import substance, weighed_words
from workers.themes.nouns import NounPhrase, noun_phrases

T = TypeVar("T")

Said = tuple[str, Snippet]
"""A snippet, after the id of its conversation."""


@dataclass(frozen=True, slots=True)
class Mention:
    """A noun phrase in a note."""

    text: str
    stems: tuple[str, ...]
    rarity: float
    """That of its rarest word, from 0 to 1."""
    is_whole: bool


@dataclass(frozen=True, slots=True)
class Note:
    source: Citation
    said_at: float
    text: str
    vector: Floats
    mentions: tuple[Mention, ...]
    stems: dict[str, float]
    """Of all its words, with their rarity. A name that the encoder does not know is not always taken for a noun."""
    sensitive: bool


@dataclass(frozen=True, slots=True)
class _Reading:
    vector: Floats
    mentions: tuple[Mention, ...]
    stems: dict[str, float]
    sensitive: bool


def take_notes(said: Sequence[Said], encoder: Encoder, *, allow_sensitive: bool) -> list[Note]:
    """Encodes each distinct text once. Blocks."""
    readings = {text: _read(text, encoder) for text in {snippet.text for _, snippet in said}}
    notes = []
    for conversation_id, snippet in said:
        reading = readings[snippet.text]
        sensitive = snippet.sensitive or reading.sensitive
        if allow_sensitive or not sensitive:
            source = Citation(conversation_id, snippet.message_id)
            notes.append(
                Note(source, snippet.said_at, snippet.text, reading.vector, reading.mentions, reading.stems, sensitive)
            )
    return notes


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most so many, at equal steps from the first on."""
    if len(items) <= most:
        return list(items)
    return [items[number * len(items) // most] for number in range(most)]


def _read(text: str, encoder: Encoder) -> _Reading:
    encoding = encoder.encode(plain(text).rstrip(features.EDGE))
    # A summary that is archived, or came with an import, may never have met the classifier.
    sensitive = Reading.of(text, encoding).whole.is_sensitive
    sensitive = sensitive or privacy.screen_passage(text, allow_sensitive=False) != text
    weights = weighed_words(text)
    found = [_mention(text, phrase, weights) for phrase in noun_phrases(encoding, encoder)]
    mentions = tuple(each for each in found if each)
    stems = {each.stems[0]: each.rarity for each in mentions if len(each.stems) == 1}
    stems |= {_stem(word): weight for word, weight in weights.items()}
    return _Reading(encoding.vector, mentions, stems, sensitive)


def _stem(word: str) -> str:
    return words.stem(word.removesuffix("'s"))


def _mention(text: str, phrase: NounPhrase, weights: dict[str, float]) -> Mention | None:
    start = phrase.words[0].start
    spelling = text[start : phrase.words[-1].stop].removesuffix("'s").removesuffix("’s")
    parts = words.fold(spelling).split()
    is_placeholder = text.count("[", 0, start) > text.count("]", 0, start)
    if is_placeholder or len(spelling) < 2 or not all(any(map(str.isalpha, part)) for part in parts):
        return None
    rarity = max(weights[part] if part in weights else min(substance(part), 1) for part in parts)
    if start == 0 and spelling[1:].islower():
        spelling = spelling.lower()  # Its capital may only start the sentence.
    return Mention(spelling, tuple(map(_stem, parts)), rarity, phrase.is_whole)
