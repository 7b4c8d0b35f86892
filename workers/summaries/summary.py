"""A conversation's title and snippets, chosen from excerpts of the user's own words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers.facts import conflicts
from prompt_layers.language import intent, privacy, words
from prompt_layers.language.words import width
from prompt_layers.records import Message, Snippet, Summary
from workers.summaries.excerpts import TITLE_WIDTH, Excerpt, fit
from workers.summaries.substance import weighed_words

SNIPPETS = 3
SNIPPETS_WIDTH = 185
"""All of a conversation's snippets together. With the date and the title that makes about 55 tokens."""

_UNNAMED = frozenset({"new chat", "new conversation", "untitled", "новый чат", "新对话"})
_PLENTY = 5
"""More substance than this makes a sentence only longer."""
_LEAST_FIRST = 0.3
_LEAST_FURTHER = 1.0
_NEW_SHARE = 0.4
"""So much of a further snippet's substance must be in words that no other has."""
_ASIDE = 0.5
"""The weight of a sentence that neither asks for anything nor tells of the user."""


@dataclass(frozen=True, slots=True)
class _Candidate:
    snippet: Snippet
    words: dict[str, float]
    weight: float
    title: str = ""

    @property
    def worth(self) -> float:
        return self.weight * min(sum(self.words.values()), _PLENTY)


def summarise(previous: Summary, said: Sequence[tuple[Message, Excerpt]]) -> Summary:
    """Carries `previous` on over new excerpts. It keeps a title that it has. Small talk alone leaves it empty."""
    candidates = [_Candidate(each, weighed_words(each.text), 1) for each in previous.snippets]
    for message, excerpt in said:
        candidate = _candidate(message, excerpt)
        # "What time is it?" has no rare word, but is no small talk either.
        if candidate.worth >= _LEAST_FIRST or (excerpt.asks and len(candidate.words) > 2):
            candidates.append(candidate)
    if not candidates:
        return replace(previous, snippets=())
    lead = _lead(candidates, previous.title)
    snippets = tuple(_with_key(each.snippet) for each in _choose(candidates, lead))
    title = previous.title
    # A value that a newer fact can replace stays out of the title, which has no key to be hidden by.
    if not title and lead.title and conflicts.derive_key(lead.title) is None:
        title = lead.title
    return replace(previous, title=title, snippets=snippets)


def screen_title(title: str, *, allow_sensitive: bool) -> str:
    """The title as it may be shown to a model; "" if it may not."""
    if words.fold(title).strip() in _UNNAMED or intent.detect(title):
        return ""
    return fit(privacy.screen_passage(title, allow_sensitive=allow_sensitive) or "", TITLE_WIDTH)


def _candidate(message: Message, excerpt: Excerpt) -> _Candidate:
    snippet = Snippet(message.id, excerpt.text, message.created_at, sensitive=excerpt.sensitive)
    weight = 1 if excerpt.asks or excerpt.about_user else _ASIDE
    return _Candidate(snippet, weighed_words(excerpt.text), weight, excerpt.title)


def _lead(candidates: Sequence[_Candidate], title: str) -> _Candidate:
    """The one that says why the user came. It always stays, so that a title goes with the words that it quotes."""
    for each in candidates:
        if title and title in each.snippet.text:
            return each
    first = next((each for each in candidates if each.title or each.worth >= _LEAST_FURTHER), candidates[0])
    opening = [each for each in candidates if each.snippet.message_id == first.snippet.message_id]
    return max(opening, key=lambda each: (bool(each.title), each.worth))


def _choose(candidates: Sequence[_Candidate], lead: _Candidate) -> list[_Candidate]:
    """In the order in which they were said."""
    chosen = [lead]
    covered = set(lead.words)
    room = SNIPPETS_WIDTH - width(lead.snippet.text)
    for each in sorted(candidates, key=lambda each: -each.worth):
        if len(chosen) == SNIPPETS or each.worth < _LEAST_FURTHER:
            break
        new = sum(weight for word, weight in each.words.items() if word not in covered)
        if new >= _NEW_SHARE * sum(each.words.values()) and width(each.snippet.text) <= room:
            chosen.append(each)
            covered.update(each.words)
            room -= width(each.snippet.text)
    return sorted(chosen, key=candidates.index)


def _with_key(snippet: Snippet) -> Snippet:
    return replace(snippet, key=snippet.key or conflicts.derive_key(snippet.text))
