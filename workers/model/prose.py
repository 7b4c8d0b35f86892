"""Titles, summaries and insights in a model's words. They have no quote, so they must keep to the user's messages."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from prompt_layers.language import intent, likeness, loading, privacy, words
from workers.model.client import WorkerModel
from workers.themes.discover import Theme

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

_TITLE_CHARS = 80
_SUMMARY_CHARS = 320
_INSIGHT_CHARS = 200
_EXAMPLES = 12
_SOURCES = 30
_NEAR = 0.35
_NEAR_IN_OTHER_WORDS = 0.55


def grounded(text: str, said: Sequence[str], analyzer: "Analyzer", replies: Sequence[str] = ()) -> bool:
    """It is near the user's words in meaning, and names nothing that the conversation does not. Blocks."""
    sources = [*said, *replies]
    if not said or not likeness.addresses_stand(text, said) or not likeness.figures_stand(text, sources):
        return False
    if all(word[0].isupper() for word in text.split() if len(word) > 4):
        return likeness.is_borne_out(text, said, analyzer)  # In Title Case a capital marks no name.
    if not likeness.names_stand(text, sources, " ".join(said), analyzer):
        return False
    own = analyzer.read(text)
    passages = {" ".join(said), *said[-_SOURCES:]}
    least = _NEAR if likeness.bears_on(text, said, None) else _NEAR_IN_OTHER_WORDS
    is_near = any(likeness.similarity(own, analyzer.read(each)) >= least for each in passages)
    return is_near or likeness.is_borne_out(text, said, None)


def checked_title(proposed: object, said: Sequence[str], replies: Sequence[str], analyzer: "Analyzer") -> str:
    """Empty unless the proposal may be kept. Blocks."""
    title = _one_line(proposed, _TITLE_CHARS).strip(" \"'“”.#*")
    title = title[:1].upper() + title[1:] if title.islower() else title
    return title if title and grounded(title, said, analyzer, replies) and _is_harmless(title, analyzer) else ""


def checked_summary(proposed: object, said: Sequence[str], replies: Sequence[str], analyzer: "Analyzer") -> str:
    """Its first sentence must keep to the user's words. The next may tell what they were answered. Blocks."""
    text = _one_line(proposed, _SUMMARY_CHARS)
    if not text or any(words.fold(text) in words.fold(each) for each in (*said, *replies)):
        return ""
    [first, *rest] = words.sentences(text)
    if not grounded(first, said, analyzer, replies) or not likeness.addresses_stand(text, said):
        return ""
    if not all(grounded(each, [*said, *replies], analyzer) for each in rest):
        return ""
    return text if _is_harmless(text, analyzer) else ""


async def insight_sentence(model: WorkerModel, theme: Theme, *, allow_sensitive: bool) -> str | None:
    """None if the model's sentence may not be kept. Raises `NoAnswer`."""
    examples = list(dict.fromkeys(words.shorten(note.text, 200) for note in theme.notes))[:_EXAMPLES]
    text = _one_line((await model.ask("workers/insight", ("text",), examples=examples)).get("text"), _INSIGHT_CHARS)
    # A copy of one message does not describe them all.
    if not text or text in examples or intent.detect(text):
        return None
    if not await asyncio.to_thread(grounded, text, examples, await loading.analyzer()):
        return None
    return text if privacy.screen_passage(text, allow_sensitive=allow_sensitive) == text else None


def _one_line(proposed: object, most: int) -> str:
    return " ".join(words.storable(proposed).split()) if isinstance(proposed, str) and len(proposed) <= most else ""


def _is_harmless(text: str, analyzer: "Analyzer") -> bool:
    """Whatever the user allows: nothing would mark it as sensitive if they turned that off again."""
    if intent.detect(text) or privacy.screen_passage(text, allow_sensitive=False) != text:
        return False
    return not any(analyzer.read(each).is_sensitive for each in words.sentences(text))
