"""Titles and insights in a model's words. They have no quote to prove them, so their words must be the user's."""

import re
from collections.abc import Iterable

from prompt_layers.language import intent, privacy, words
from prompt_layers.language.keywords import content_terms as subjects
from prompt_layers.language.words import width
from workers.model.client import WorkerModel
from workers.summaries.excerpts import fit
from workers.summaries.summary import screen_title
from workers.themes.discover import Theme

_EXAMPLES = 12
_INSIGHT_WIDTH = 200
_FRAMING = subjects(
    "user regularly frequently repeatedly recurring interested seeks requests discusses inquires planning learning "
    "managing tracking choosing troubleshooting guidance assistance topics related including various issues basics "
    "problems projects exploring returns discussion overview plans improving пользователь часто регулярно спрашивает "
    "интересуется обсуждает 用户 经常 询问 讨论 关注"
)
"""What any description may say, whatever the user wrote."""


def grounded(text: str, sources: Iterable[str]) -> bool:
    """Most of its subject words, and all of its names and figures, stand in the sources."""
    said = "\n".join(sources)
    terms, named = set(words.terms(said)) | _FRAMING, subjects(text) - _FRAMING
    tokens = [word for word in re.findall(r"\w+", text) if subjects(word)]
    capitals = [word for word in tokens if word[0].isupper() and not text.startswith(word)]
    # In Title Case a capital marks no name.
    names = capitals if any(word[0].islower() for word in tokens) else []
    exact = names + re.findall(r"\d+", text)
    return (
        bool(named)
        and len(named & terms) >= 0.65 * len(named)
        and all(terms.issuperset(words.terms(each)) for each in exact)
    )


def checked_title(proposed: object, sources: Iterable[str], *, allow_sensitive: bool) -> str:
    """ "" unless the proposal may be kept."""
    if not isinstance(proposed, str) or width(proposed) > 100:
        return ""
    title = words.storable(proposed).strip(" \n\"'“”.#*")
    title = title[:1].upper() + title[1:] if title.islower() else title
    return screen_title(title, allow_sensitive=allow_sensitive) if grounded(title, sources) else ""


async def insight_sentence(model: WorkerModel, theme: Theme, *, allow_sensitive: bool) -> str | None:
    """None if the model's sentence may not be kept. Raises `NoAnswer`."""
    examples = list(dict.fromkeys(fit(note.text, 200) for note in theme.notes))[:_EXAMPLES]
    proposed = (await model.ask("workers/insight", ("text",), examples=examples)).get("text")
    if not isinstance(proposed, str) or width(proposed) > _INSIGHT_WIDTH or intent.detect(proposed):
        return None
    text = " ".join(words.storable(proposed).split())
    # A copy of one message does not describe them all.
    if text in examples or not grounded(text, (note.text for note in theme.notes)):
        return None
    return text if privacy.screen_passage(text, allow_sensitive=allow_sensitive) == text else None
