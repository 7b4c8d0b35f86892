"""Which of the user's past words state something that no longer holds."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from prompt_layers.memory import conflicts, traces
from prompt_layers.records import Conversation, Fact, Summary, Trace
from prompt_layers.words import fold

_ADDRESS = re.compile(r"[a-z0-9_.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})+", re.I)
_ANY_ADDRESS = "email mail address почта адрес 邮箱 邮件 地址"


class Outdated:
    """Built from the facts, of every status, of the scopes that a request sees."""

    def __init__(self, facts: Iterable[Fact], now: float) -> None:
        self._facts = {fact.id: fact for fact in facts}
        self._active = [fact for fact in self._facts.values() if fact.status(now) == "active"]
        self._by_key = {fact.key: fact for fact in self._active if fact.key}
        # A fact that was superseded and then stated again holds once more.
        current = {fact.text.casefold() for fact in self._active}
        self._past = [fact for fact in self._facts.values() if fact.text.casefold() not in current]
        self._quotes: dict[str, list[tuple[str | None, str]]] = {}
        for fact in self._past:
            for origin in fact.origins:
                if origin.conversation_id:
                    quoted = (origin.message_id, origin.quote or fact.text)
                    self._quotes.setdefault(origin.conversation_id, []).append(quoted)

    def stated_in(self, conversation_id: str, message_id: str) -> bool:
        """The message is an origin of a superseded or expired fact."""
        return any(origin == message_id for origin, _ in self._quotes.get(conversation_id, ()))

    def covers(self, text: str, said_at: float, conversation_id: str | None = None, key: str | None = None) -> bool:
        """`text` states a past fact, names its old value, or gives `key` another value than it now has."""
        current = self._by_key.get(key) if key else None
        newer = current and (current.source == "system" or current.confirmed_at > said_at)
        if current and newer and conflicts.contradicts(text, current.text):
            return True
        for _, quote in self._quotes.get(conversation_id or "", ()):
            stated, words = traces.content_terms(quote), traces.content_terms(text)
            if 2 * len(stated & words) > min(len(stated), len(words)):
                return True
        if "@" in text and self._gives_another_address(text):
            return True
        old_values = [trace for trace, until in self._old_values if said_at <= until]
        return bool(old_values) and traces.holds(old_values, text)

    def heading(self, conversation: Conversation) -> Conversation:
        """The conversation, without the titles and snippets that are outdated."""

        def current(title: str | None) -> str:
            return "" if not title or self.covers(title, conversation.created_at, conversation.id) else title

        if summary := conversation.summary:
            gone = [
                each for each in summary.snippets if self.covers(each.text, each.said_at, conversation.id, each.key)
            ]
            stem = fold(summary.title).rstrip("….?!")
            title = "" if any(stem in fold(each.text) for each in gone) else current(summary.title)
            summary = Summary(title, tuple(each for each in summary.snippets if each not in gone), summary.by_model)
        return replace(conversation, title=current(conversation.title) or None, summary=summary)

    def _gives_another_address(self, text: str) -> bool:
        """For the purpose that a system of record has one for. This holds even where no fact was drawn from it."""
        given, words = _addresses(text), traces.content_terms(_ADDRESS.sub(" ", text))
        return bool(given) and any(held.isdisjoint(given) and purpose & words for held, purpose in self._addresses)

    @cached_property
    def _addresses(self) -> list[tuple[set[str], frozenset[str]]]:
        found, general = [], traces.content_terms(_ANY_ADDRESS)
        for fact in self._active:
            if fact.source == "system" and fact.key and (held := _addresses(fact.text)):
                purpose = traces.content_terms(f"{fact.key.replace('_', ' ')} {_ADDRESS.sub(' ', fact.text)}")
                found.append((held, purpose - general))
        return found

    @cached_property
    def _old_values(self) -> list[tuple[Trace, float]]:
        """Each with the time up to which a mention is outdated. Against a system of record, any mention is."""
        found = []
        for fact in self._past:
            if successor := self._facts.get(fact.superseded_by or ""):
                until = float("inf") if successor.source == "system" else fact.superseded_at or 0
                related = [each.text for each in self._active if each.key == fact.key and each.key]
                found += [(trace, until) for trace in traces.traces(fact.text, keep=[successor.text, *related])]
        return found


def _addresses(text: str) -> set[str]:
    return set(_ADDRESS.findall(text.lower()))
