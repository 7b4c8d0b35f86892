"""Which messages may make a theme."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from prompt_layers.language import privacy
from prompt_layers.records import Citation, Message, Turn
from workers.summaries.sentences import telling_sentences
from workers.themes.clusters import Vectors
from workers.themes.discover import Note

PER_CONVERSATION = 10
"""So that one long chat cannot outweigh many short ones."""

T = TypeVar("T")


def take_notes(
    conversation_id: str,
    turns: Sequence[Turn],
    vectors: Mapping[str, Vectors],
    *,
    allow_sensitive: bool,
    most: int = PER_CONVERSATION,
) -> list[Note]:
    said = [message for turn in turns for message in turn.messages if message.role == "user"]
    notes = [
        note
        for message in evenly(said, 3 * most)
        if (note := _note(conversation_id, message, vectors.get(message.id), allow_sensitive))
    ]
    return sorted(notes, key=lambda note: -note.sentence.worth)[:most]


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most so many, at equal steps from the first on."""
    if len(items) <= most:
        return list(items)
    return [items[number * len(items) // most] for number in range(most)]


def _note(conversation_id: str, message: Message, vector: Vectors | None, allow_sensitive: bool) -> Note | None:
    sentences = [each for each in telling_sentences(message.text) if each.subjects and not each.courteous]
    if not sentences:
        return None
    best = max(sentences, key=lambda each: each.worth * (1.3 if each.asks else 1))
    # A cheer or a compliment with one subject word in it is still small talk.
    if best.worth < 0.6 and not best.asks and (best.text.endswith("!") or best.worth < 0.3):
        return None
    if not (text := privacy.screen_passage(best.text, allow_sensitive=allow_sensitive)):
        return None
    if text != best.text:
        best = replace(best, worth=0)  # Reworded for privacy, it is no longer fit to be quoted.
    subjects = frozenset().union(*(each.subjects for each in sentences))
    return Note(Citation(conversation_id, message.id), message.created_at, replace(best, text=text), subjects, vector)
