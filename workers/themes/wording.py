"""A theme as an insight: its sentence, and an id that lasts while the theme does."""

import re
import uuid
from collections.abc import Sequence

from prompt_layers.facts import conflicts
from prompt_layers.language import privacy
from prompt_layers.language.words import width
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Insight
from workers.summaries.excerpts import fit
from workers.themes.discover import DAY, MOST_SOURCES, Theme

_EXAMPLE_WIDTH = 90
_HAN = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_CYRILLIC = re.compile("[а-яА-Я]")


def describe(theme: Theme, templates: Templates, *, allow_sensitive: bool) -> str | None:
    """None if it cannot be put in words that may be kept."""
    name = theme.phrases[0].text
    values = {
        "conversations": theme.conversations,
        "days": round((theme.last_seen - theme.first_seen) / DAY),
        "script": "han" if _HAN.search(name) else "cyrillic" if _CYRILLIC.search(name) else "latin",
        "asks": 2 * sum(note.text.endswith(("?", "？")) for note in theme.notes) >= len(theme.notes),
    }
    for phrases, example in ((theme.phrases, _example(theme)), (theme.phrases[:1], "")):
        text = templates.render("workers/theme", phrases=[each.text for each in phrases], example=example, **values)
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
                sources=tuple(dict.fromkeys(note.source for note in theme.notes[:MOST_SOURCES])),
                sensitive=any(note.sensitive for note in theme.notes),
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


def _example(theme: Theme) -> str:
    """A typical note that states nothing that a newer fact can replace; a short one if there is one."""
    lasting = [note.text for note in theme.notes[:6] if conflicts.derive_key(note.text) is None]
    return fit(min(lasting, key=lambda text: width(text) > _EXAMPLE_WIDTH, default=""), _EXAMPLE_WIDTH)
