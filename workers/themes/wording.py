"""A theme as an insight: its sentence, and an id that lasts while the theme does."""

import re
import uuid
from collections.abc import Sequence

from prompt_layers.facts import conflicts
from prompt_layers.language import privacy
from prompt_layers.language.vocabulary import unspaced, width
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Insight
from workers.summaries.phrases import Phrase
from workers.summaries.summary import fit
from workers.themes.discover import Note, Theme

MOST_SOURCES = 200
_EXAMPLE_WIDTH = 90


def describe(theme: Theme, templates: Templates, *, allow_sensitive: bool) -> str | None:
    """None if it cannot be put in words that may be kept."""
    first = theme.phrases[0].text
    script = "han" if unspaced(first) else "cyrillic" if re.search("[а-яА-Я]", first) else "latin"
    asks = sum(note.sentence.asks for note in theme.notes) >= len(theme.notes) / 2
    example, phrases = _example(theme), [_in_a_sentence(phrase) for phrase in theme.phrases]
    # A lone word that the example shows anyway, in its place, only clutters the list.
    phrases[1:] = [
        text
        for text, phrase in zip(phrases[1:], theme.phrases[1:], strict=True)
        if len(phrase.stems) > 1 or phrase.text not in example
    ]
    for quoted in (example, ""):
        text = templates.render("workers/theme", phrases=phrases, example=quoted, script=script, asks=asks)
        # Words that were harmless apart may not be so together.
        if privacy.screen_passage(text, allow_sensitive=allow_sensitive) == text:
            return text
    return None


def as_insights(described: Sequence[tuple[Theme, str]], scope: str, previous: Sequence[Insight]) -> list[Insight]:
    unclaimed = [insight for insight in previous if insight.scope == scope]
    insights = []
    for theme, text in described:
        if earlier := predecessor(theme, unclaimed):
            unclaimed.remove(earlier)
        insights.append(
            Insight(
                id=earlier.id if earlier else f"ins_{uuid.uuid4().hex[:16]}",
                text=text,
                scope=scope,
                confidence=theme.confidence,
                first_seen=theme.first_seen,
                last_seen=theme.last_seen,
                ongoing=theme.ongoing,
                sources=tuple(note.source for note in theme.notes[:MOST_SOURCES]),
            )
        )
    return insights


def predecessor(theme: Theme, previous: Sequence[Insight]) -> Insight | None:
    """The earlier insight that shares a good part of the theme's messages."""
    sources = {note.source for note in theme.notes}

    def shared(insight: Insight) -> float:
        return len(sources.intersection(insight.sources)) / max(min(len(sources), len(insight.sources)), 1)

    closest = max(previous, key=shared, default=None)
    return closest if closest and shared(closest) >= 1 / 3 else None


def _in_a_sentence(phrase: Phrase) -> str:
    """Fit to follow "about": "my car" becomes "their car", and "a recipe" "recipes"."""
    text = phrase.text
    if phrase.after in ("my", "our"):
        return f"their {text}"
    if phrase.after not in ("a", "an", "this") or not text.split()[-1].islower() or text.endswith(("s", "ing", "f")):
        return text
    return re.sub(r"(?<=[^aeiou])y$", "ie", text) + ("es" if text.endswith(("x", "ch", "sh")) else "s")


def _example(theme: Theme) -> str:
    """A typical message that is short, holds the theme's name, and states nothing that a newer fact can replace."""

    def faults(note: Note) -> int:
        text = note.sentence.text
        return (
            3 * (width(text) > _EXAMPLE_WIDTH)
            + 2 * (theme.phrases[0].text.lower() not in text.lower())
            + (not note.sentence.asks)
        )

    typical = theme.notes[: max(3, min(len(theme.notes) // 2, 12))]
    lasting = [note for note in typical if note.sentence.worth and conflicts.derive_key(note.sentence.text) is None]
    return fit(min(lasting, key=faults).sentence.text, _EXAMPLE_WIDTH) if lasting else ""
