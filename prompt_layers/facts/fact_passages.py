"""The passages that belong to a fact: those that state it, and in its own turn, those that repeat it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property

from prompt_layers.facts import cuts, removal, statements
from prompt_layers.language import keywords, privacy
from prompt_layers.language.remainder import is_request
from prompt_layers.language.restating import shares_a_word
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.words import fold, sentences
from prompt_layers.records import Fact, Message, Trace, Turn, Wording

_FEW_TERMS = 2
"""A sentence with a fact's distinctive word and no more other terms than this only acknowledges the fact."""
_ACKNOWLEDGEMENT_CHARS = 250


@dataclass(frozen=True)
class FactPassages:
    fact: Fact
    spared_scopes: Collection[str] = ()
    """They hold the same fact as their own, and keep their words."""
    only_own_scope: bool = False

    @cached_property
    def wordings(self) -> tuple[Wording, ...]:
        return statements.wordings(self.fact.text, self.fact.kind)

    @cached_property
    def terms(self) -> frozenset[str]:
        return keywords.content_terms(self.fact.text)

    @cached_property
    def distinctive(self) -> tuple[Trace, ...]:
        return keywords.traces(self.fact.text)

    @cached_property
    def names(self) -> tuple[Trace, ...]:
        return keywords.given_names(self.fact.text)

    def reaches(self, scope: str) -> bool:
        """Every scope saw an unscoped fact, so a reply in any may state it."""
        is_everywhere = not self.fact.scope and not self.only_own_scope
        return scope == self.fact.scope or (is_everywhere and scope not in self.spared_scopes)

    def is_stated_in(self, text: str) -> bool:
        return statements.states(text, self.wordings)

    def is_repeated_in(self, sentence: str, *, is_heading: bool = True) -> bool:
        """For text that answers the user's statement, or was made of it.

        Only a title or a reply's opening repeats the fact by a few of its words. Further on, they are the answer.
        """
        if keywords.holds(self.names, sentence):
            return True
        own = self.terms
        held = keywords.content_terms(sentence)
        shared = {term for term in held if any(keywords.alike(term, other) for other in own)}
        is_distinctive = keywords.holds(self.distinctive, sentence)
        if is_heading and len(held - shared) <= _FEW_TERMS and (is_distinctive or 0 < len(own) <= len(shared)):
            return True
        view = plain(sentence)
        addresses_user = language_of(view).second_person.apply(view) != view
        return addresses_user and 2 <= len(own) <= len(shared)

    def came_from(self, conversation_id: str | None, message_id: str) -> bool:
        return (conversation_id, message_id) in self._quotes

    def stating_spans(self, message: Message, conversation_id: str | None) -> list[range]:
        found = statements.stating_spans(message.text, self.wordings, message.role)
        if not self.came_from(conversation_id, message.id):
            return found
        quote = self._quotes[conversation_id, message.id]
        if exact := self._guessed_span(message.text, quote):
            # The analyzer cut this clause out of its sentence, of which the rules may take more.
            others = [span for span in found if span.stop <= exact.start or exact.stop <= span.start]
            return sorted([exact, *others], key=lambda span: span.start)
        return found or self._source_spans(message.text, quote)

    def _guessed_span(self, text: str, quote: str | None) -> range | None:
        """Where the message has the very words that became this fact, if they are only a part of their sentence."""
        if not quote or fold(quote) != fold(self.fact.text).rstrip(".。"):
            return None
        if any(quote == sentence.rstrip(".!。！") for sentence in sentences(text)):
            return None
        found = re.search(r"\s+".join(map(re.escape, quote.split())), text)
        return range(*found.span()) if found else None

    def remove_from(self, turn: Turn, scope: str, conversation_id: str) -> Turn:
        source = conversation_id if scope == self.fact.scope else None
        is_origin = any(self.came_from(source, message.id) for message in cuts.all_messages(turn))
        if not is_origin and not any(statements.may_state(each.text, self.wordings) for each in turn.messages):
            return turn

        @cache
        def stating(message: Message) -> list[range]:
            return self.stating_spans(message, source)

        said = [message for message in turn.messages if message.role == "user"]
        said_only_this = not any(keywords.content_terms(cuts.cut(each, stating(each)).text) for each in said)
        asked_nothing = not any(is_request(cuts.cut(each, stating(each)).text, None) for each in said)
        replies = sum(len(message.text) for message in turn.messages if message.role == "assistant")

        def repeats(sentence: str, opens: bool) -> bool:
            acknowledges = (
                said_only_this and replies <= _ACKNOWLEDGEMENT_CHARS and keywords.holds(self.distinctive, sentence)
            )
            # Other languages have no word frequencies here, by which a distinctive word could be told.
            may_echo = asked_nothing and (opens or replies <= _ACKNOWLEDGEMENT_CHARS)
            if may_echo and shares_a_word(sentence, self.fact.text):
                return True
            return acknowledges or self.is_repeated_in(sentence, is_heading=opens)

        return removal.without_fact(turn, stating, repeats, is_origin=is_origin)

    @cached_property
    def _quotes(self) -> dict[tuple[str | None, str], str | None]:
        """By conversation id and message id."""
        return {(each.conversation_id, each.message_id): each.quote for each in self.fact.origins if each.message_id}

    def _source_spans(self, text: str, quote: str | None) -> list[range]:
        """Where the fact came from, in a message that words it otherwise: a model or the privacy rules reworded it."""
        clauses = []
        for span in cuts.sentence_spans(text):
            view = plain(text[span.start : span.stop])
            parts = statements.clause_spans(view, language_of(view))
            clauses += [range(span.start + part.start, span.start + part.stop) for part in parts]
        texts = {span: text[span.start : span.stop] for span in clauses}
        if privacy.is_interest(self.fact.text):
            return [span for span in clauses if _screened(texts[span]) == self.fact.text]

        quoted = [span for span in clauses if quote and _overlaps(texts[span], quote)]
        told = [span for span in quoted or clauses if not texts[span].endswith(("?", "？"))]
        found = []
        for sentence in sentences(self.fact.text):
            own = keywords.content_terms(sentence)
            shares = {span: _share(own, texts[span]) for span in told or quoted}
            best = max(shares, key=shares.__getitem__, default=None)
            if best is not None and shares[best] > (0 if quoted else 0.5):
                found.append(best)
        return found or quoted


def _screened(text: str) -> str | None:
    result = privacy.screen_fact(text, allow_sensitive=False)
    return result.text if isinstance(result, privacy.Kept) else None


def _overlaps(clause: str, quote: str) -> bool:
    first, second = (" ".join(fold(each).split()).strip(" ,;.!?。，") for each in (clause, quote))
    return bool(first and second) and (first in second or second in first)


def _share(wanted: frozenset[str], text: str) -> float:
    held = keywords.content_terms(text)
    return sum(any(keywords.alike(term, other) for other in held) for term in wanted) / max(len(wanted), 1)
