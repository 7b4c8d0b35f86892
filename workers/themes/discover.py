"""From a user's messages in one scope to the themes that recur in them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prompt_layers.language.encoder.model import Encoder, Floats
from prompt_layers.records import Citation, Confidence
from workers.themes.grouping import Group, find_groups
from workers.themes.naming import Phrase, count_phrases, name_and_parts
from workers.themes.notes import Note

MOST_THEMES = 12
MOST_SOURCES = 200
"""An insight cites so many notes, and only those give it words."""
DAY = 86_400
LONGEST_PAUSE = 60 * DAY
"""After this much silence no theme counts as going on."""

_TIGHT = 0.55
_OFFSHOOT = 0.22
"""The mean similarity to a large theme from which a small one is only a corner of it."""


@dataclass(frozen=True, slots=True)
class Theme:
    notes: tuple[Note, ...]
    """The most typical first."""
    phrases: tuple[Phrase, ...]
    """Its name, and then its parts."""
    conversations: int
    confidence: Confidence
    first_seen: float
    last_seen: float
    ongoing: bool


def discover(notes: Sequence[Note], encoder: Encoder, now: float, dismissed: Collection[Citation] = ()) -> list[Theme]:
    """The strongest first. A theme that rests on messages of an insight that the user deleted is left out. Blocks."""
    everywhere = count_phrases(notes)
    groups = find_groups(notes)
    unnamed = [_theme(group, now) for at, group in enumerate(groups) if not _is_offshoot(group, groups[:at])]
    order: list[Confidence] = ["high", "medium", "low"]
    themes: list[Theme] = []
    for theme in sorted(unnamed, key=lambda each: (not each.ongoing, order.index(each.confidence))):
        if sum(note.source in dismissed for note in theme.notes) >= min(3, 0.3 * len(theme.notes)):
            continue
        phrases = name_and_parts(theme.notes[:MOST_SOURCES], everywhere, encoder)
        if phrases and all(phrases[0].stems != each.phrases[0].stems for each in themes):
            themes.append(replace(theme, phrases=tuple(phrases)))
        if len(themes) == MOST_THEMES:
            break
    return themes


def _is_offshoot(group: Group, larger: Sequence[Group]) -> bool:
    """A few notes beside a large theme would only repeat it."""
    centre = _centre(group)
    return any(len(group) <= min(6, len(other) / 2) and centre @ _centre(other) >= _OFFSHOOT for other in larger)


def _centre(group: Group) -> Floats:
    return np.asarray(np.mean([note.vector for note in group], axis=0), np.float32)


def _theme(members: Group, now: float) -> Theme:
    """Without its phrases."""
    centre = _centre(members)
    cohesion = (len(members) * float(centre @ centre) - 1) / (len(members) - 1)
    times = sorted(note.said_at for note in members)
    conversations = len({note.source.conversation_id for note in members})
    days = len({int(moment // DAY) for moment in times})
    strength = (
        0.25 * _saturating(len(members), 20)
        + 0.35 * _saturating(conversations, 12)
        + 0.15 * _saturating(days, 8)
        + 0.25 * min(cohesion / _TIGHT, 1)
    )
    confidence: Confidence = "high" if strength >= 0.8 else "medium" if strength >= 0.6 else "low"
    # Silence means more for a daily habit than for a monthly one.
    patience = min(max(3 * (times[-1] - times[0]) / max(days - 1, 1), 14 * DAY), LONGEST_PAUSE)
    return Theme(members, (), conversations, confidence, times[0], times[-1], ongoing=now - times[-1] <= patience)


def _saturating(count: int, plenty: int) -> float:
    return min(math.log(count) / math.log(plenty), 1)
