"""Which of the user's past words state something that no longer holds."""

from collections.abc import Iterable
from functools import cached_property

from prompt_layers.memory import conflicts, traces
from prompt_layers.records import Fact, Trace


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
        old_values = [trace for trace, until in self._old_values if said_at <= until]
        return bool(old_values) and traces.holds(old_values, text)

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
