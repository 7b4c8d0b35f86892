"""A theme's name and its parts: noun phrases that stand in its notes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prompt_layers.language.encoder.model import Encoder
from workers.themes.clusters import LEAST_CONVERSATIONS
from workers.themes.notes import Mention, Note

MOST_PARTS = 3

_COMPARED = 16
"""Each costs a run of the encoder."""
_NAME_SHARE = 0.2
"""A name stands in at least this share of a theme's conversations."""
_PART_RARITY = 0.35
_PART_CLOSENESS = 0.22


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    stems: tuple[str, ...]
    conversations: int
    rarity: float
    whole_share: float
    """How often it is a whole noun phrase, and not a piece of one."""
    own_share: float
    """The share of its uses that are in this theme."""


def count_phrases(notes: Sequence[Note]) -> Counter[tuple[str, ...]]:
    """In how many notes each stands."""
    return Counter(stems for note in notes for stems in _held(note))


def name_and_parts(members: Sequence[Note], everywhere: Counter[tuple[str, ...]], encoder: Encoder) -> list[Phrase]:
    """The name first. Empty if no phrase recurs, since such a theme is an accident. Blocks."""
    phrases = _phrases(members, everywhere)
    centre = np.mean([note.vector for note in members], axis=0)
    centre /= np.linalg.norm(centre)

    def closeness(phrase: Phrase) -> float:
        return float(encoder.encode(phrase.text.lower()).vector @ centre)

    least = max(LEAST_CONVERSATIONS, _NAME_SHARE * len({note.source.conversation_id for note in members}))
    recurring = sorted((each for each in phrases if each.conversations >= least), key=_name_score, reverse=True)
    if not recurring:
        return []
    chosen = [max(recurring[: _COMPARED // 2], key=lambda each: _name_score(each) * (1 + closeness(each)))]

    others = [each for each in phrases if each.rarity >= _PART_RARITY and not _overlap(each, chosen[0])]
    others = [each for each in others if each.whole_share or _completes(each, chosen[0], phrases)]
    close = {each: closeness(each) for each in sorted(others, key=_part_score, reverse=True)[:_COMPARED]}
    for phrase in sorted(close, key=lambda each: -_part_score(each) * (0.4 + close[each])):
        belongs = phrase.conversations > 1 or close[phrase] >= _PART_CLOSENESS
        if len(chosen) <= MOST_PARTS and belongs and not any(_overlap(phrase, each) for each in chosen):
            chosen.append(phrase)
    return chosen


def _held(note: Note) -> set[tuple[str, ...]]:
    return {each.stems for each in note.mentions} | {(stem,) for stem in note.stems}


def _phrases(members: Sequence[Note], everywhere: Counter[tuple[str, ...]]) -> list[Phrase]:
    mentions: dict[tuple[str, ...], list[Mention]] = defaultdict(list)
    conversations: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for note in members:
        for mention in note.mentions:
            mentions[mention.stems].append(mention)
        for stems in _held(note):
            conversations[stems].add(note.source.conversation_id)
    inside = count_phrases(members)
    found = []
    for stems, uses in mentions.items():
        spelling = Counter(each.text for each in uses).most_common(1)[0][0]
        rarity = sum(each.rarity for each in uses) / len(uses)
        whole_share = sum(each.is_whole for each in uses) / len(uses)
        own_share = inside[stems] / everywhere[stems]
        found.append(Phrase(spelling, stems, len(conversations[stems]), rarity, whole_share, own_share))
    return found


def _name_score(phrase: Phrase) -> float:
    """Of two that are about as frequent, the longer says more: "credit score" before "score"."""
    length = 1.25 if len(phrase.stems) > 1 else 1
    wholeness = 1 + 0.3 * phrase.whole_share
    return phrase.conversations * (0.5 + phrase.rarity) * (0.5 + phrase.own_share) * length * wholeness


def _part_score(phrase: Phrase) -> float:
    return float(phrase.conversations**0.75 * (0.5 + phrase.rarity) * (0.5 + phrase.own_share))


def _overlap(first: Phrase, second: Phrase) -> bool:
    """One word may hold another: in a compound, an inflected form, or a script without spaces."""
    return any(mine in theirs or theirs in mine for mine in first.stems for theirs in second.stems)


def _completes(part: Phrase, name: Phrase, phrases: Sequence[Phrase]) -> bool:
    """As "starter" does "sourdough"."""
    return any(each.stems == name.stems + part.stems and each.whole_share for each in phrases)
