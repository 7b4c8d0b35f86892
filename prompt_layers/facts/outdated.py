"""Which of the user's past words state a fact that no longer holds."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from prompt_layers.facts import conflicts, cuts, statements
from prompt_layers.facts.fact_passages import FactPassages
from prompt_layers.language import keywords
from prompt_layers.language.words import fold
from prompt_layers.records import Conversation, Fact, Message, Role, Snippet, Summary

_ADDRESS = re.compile(r"[a-z0-9_.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})+", re.I)
_ANY_ADDRESS = "email mail address почта адрес 邮箱 邮件 地址"


class Outdated:
    """Built from the facts, of every status, of the scopes that a request sees."""

    def __init__(self, facts: Iterable[Fact], now: float) -> None:
        facts = list(facts)
        self._active = [fact for fact in facts if fact.status(now) == "active"]
        self._by_key = {fact.key: fact for fact in self._active if fact.key}
        by_id = {fact.id: fact for fact in facts}
        ended = (_as_ended(fact, by_id, now) for fact in facts)
        self._past = [FactPassages(fact) for fact in ended if fact]
        self._holding: dict[str, bool] = {}

    def states_past_fact(self, message: Message, conversation_id: str | None = None) -> bool:
        """Never true of a message that is newer than the end of the fact."""
        return bool(self._spans(message, conversation_id))

    def covers(self, text: str, said_at: float, role: Role = "user") -> bool:
        """For text that is put into a prompt unasked, which must not contradict a system of record either."""
        return self._gives_another_address(text) or self.states_past_fact(Message("", role, text, said_at))

    def heading(self, conversation: Conversation) -> Conversation:
        """The conversation, without the titles and snippets that are outdated."""
        summary = conversation.summary
        if summary:
            snippets = [(each, self._current_part(each, conversation.id)) for each in summary.snippets]
            stem = fold(summary.title).rstrip("….?!")
            quotes_outdated = any(stem in fold(each.text) and stem not in fold(left) for each, left in snippets)
            title = "" if quotes_outdated else self._current_title(summary.title, conversation)
            kept = tuple(replace(each, text=left) for each, left in snippets if left)
            summary = Summary(title, kept, summary.by_model, self._current_text(summary.text, conversation))
        return replace(
            conversation, title=self._current_title(conversation.title, conversation) or None, summary=summary
        )

    def _current_part(self, snippet: Snippet, conversation_id: str) -> str:
        current = self._by_key.get(snippet.key) if snippet.key else None
        is_newer = current and (current.source == "system" or current.confirmed_at > snippet.said_at)
        if current and is_newer and conflicts.contradicts(snippet.text, current.text):
            return ""
        if self._gives_another_address(snippet.text):
            return ""
        message = Message(snippet.message_id, "user", snippet.text, snippet.said_at)
        return cuts.cut(message, self._spans(message, conversation_id)).text

    def _current_title(self, title: str | None, conversation: Conversation) -> str:
        if not title or self.covers(title, conversation.created_at):
            return ""
        for past in self._past:
            came_from_here = any(origin.conversation_id == conversation.id for origin in past.fact.origins)
            if came_from_here and past.is_repeated_in(title) and not self._holds_again(past):
                return title if self._is_current(title) else ""
        return title

    def _current_text(self, text: str, conversation: Conversation) -> str:
        """A model's summary may tell in other words of a fact that came from its conversation."""
        if not self._current_title(text, conversation):
            return ""
        for past in self._past:
            came_from_here = any(origin.conversation_id == conversation.id for origin in past.fact.origins)
            if came_from_here and past.terms & keywords.content_terms(text) and not self._holds_again(past):
                return ""
        return text

    def _is_current(self, text: str) -> bool:
        """It states an active fact, as the title "I'm not vegetarian anymore" may."""
        return any(statements.states(text, statements.wordings(fact.text)) for fact in self._likely(text, self._active))

    def _spans(self, message: Message, conversation_id: str | None) -> list[range]:
        folded = fold(message.text)
        found = []
        for past in self._past:
            if message.created_at > _ended_at(past.fact):
                continue
            is_origin = past.came_from(conversation_id, message.id)
            if not is_origin and not _shares_a_term(folded, past):
                continue
            spans = past.stating_spans(message, conversation_id)
            if spans and not self._holds_again(past):
                found += spans
        return found

    def _holds_again(self, past: FactPassages) -> bool:
        """It was stated again since, or only reworded."""
        if past.fact.id not in self._holding:
            ended = past.fact.superseded_by is None and past.fact.retired_at is None
            same = [fact for fact in self._active if fact.text.casefold() == past.fact.text.casefold()]
            likely = [] if ended else self._likely(past.fact.text, self._active)
            self._holding[past.fact.id] = bool(same) or any(_says_the_same(fact, past.fact) for fact in likely)
        return self._holding[past.fact.id]

    @staticmethod
    def _likely(text: str, facts: Iterable[Fact]) -> list[Fact]:
        probes = [keywords.probe(term) for term in keywords.content_terms(text)]
        return [fact for fact in facts if any(probe in fold(fact.text) for probe in probes)]

    def _gives_another_address(self, text: str) -> bool:
        """For the purpose that a system of record has one for. This holds even where no fact was drawn from it."""
        if "@" not in text:
            return False
        given, words = _addresses(text), keywords.content_terms(_ADDRESS.sub(" ", text))
        return bool(given) and any(held.isdisjoint(given) and purpose & words for held, purpose in self._addresses)

    @cached_property
    def _addresses(self) -> list[tuple[set[str], frozenset[str]]]:
        found, general = [], keywords.content_terms(_ANY_ADDRESS)
        for fact in self._active:
            if fact.source == "system" and fact.key and (held := _addresses(fact.text)):
                purpose = keywords.content_terms(f"{fact.key.replace('_', ' ')} {_ADDRESS.sub(' ', fact.text)}")
                found.append((held, purpose - general))
        return found


def _as_ended(fact: Fact, by_id: Mapping[str, Fact], now: float) -> Fact | None:
    """None if it holds. One that was merged into another ends when that one does."""
    last = fact
    for _ in by_id:  # An imported history may hold a cycle.
        if not last.merged or last.superseded_by is None or last.superseded_by not in by_id:
            break
        last = by_id[last.superseded_by]
    if last.status(now) == "active":
        return None
    return fact if last is fact else replace(fact, superseded_at=_ended_at(last))


def _ended_at(fact: Fact) -> float:
    times = (fact.superseded_at, fact.retired_at, fact.expires_at)
    return min((time for time in times if time is not None), default=math.inf)


def _shares_a_term(folded: str, past: FactPassages) -> bool:
    """A quick look, which spares most past facts the making of their wordings."""
    return any(keywords.probe(term) in folded for term in past.terms)


def _says_the_same(active: Fact, past: Fact) -> bool:
    return conflicts.relation(active.text, past.text) in ("repeats", "refines")


def _addresses(text: str) -> set[str]:
    return set(_ADDRESS.findall(text.lower()))
