"""The sentences of found turns that go into `related_history`. Blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers.language import keywords
from prompt_layers.language.words import fold, shorten
from prompt_layers.operations.turn.questions import Question
from prompt_layers.prompt.layer import Excerpt
from prompt_layers.prompt.quoting import QuoteRules
from prompt_layers.records import Conversation, Turn
from prompt_layers.search.passages import fingerprint
from prompt_layers.search.query import Match, Meaning
from prompt_layers.search.quotes import IndexedTurn, Quote
from prompt_layers.search.turn_range import searchable

_CLEAR = 0.7
_CLEAR_IF_PERSONAL = 0.55
_CLEAR_IF_LOOKING_BACK = 0.4
_SUPPORTING = 0.4
_SHARE_OF_THE_BEST = 0.45

_MOST_CHARS = 4_500
_WITH_REPLY = 3
"""So many of the best turns are shown with their reply, even if only the user's words matched."""
_WHOLE = 6
"""Of so many, the user's passage is shown as far as it fits, since the answer may stand beside the match."""
_PASSAGE_CHARS = 450
_NEARLY_AS_GOOD = 0.25
_ASKING = 0.15
"""Taken off a question: it resembles the opening, but it is what the user stated that can answer it."""


@dataclass(frozen=True, slots=True)
class FoundTurn:
    conversation: Conversation
    turn: Turn
    entry: bytes
    matches: Sequence[Match]
    """Best first."""


def excerpts_of(
    found: Sequence[FoundTurn], opening: Question, meaning: Meaning | None, rules: QuoteRules
) -> list[Excerpt]:
    """Best first. Of words that were said twice, the better found stand for both."""
    quoter = _Quoter(frozenset(map(keywords.probe, keywords.content_terms(opening.text))), meaning, rules)
    excerpts: dict[tuple[str, str], Excerpt] = {}
    chars = 0
    for rank, each in enumerate(_bearing_on(opening, found, meaning)):
        if excerpt := quoter.excerpt(each, rank):
            chars += len(excerpt.user) + len(excerpt.assistant)
            if chars > _MOST_CHARS:
                break
            excerpts.setdefault((fold(excerpt.user), fold(excerpt.assistant)), excerpt)
    return list(excerpts.values())


def _bearing_on(opening: Question, found: Sequence[FoundTurn], meaning: Meaning | None) -> list[FoundTurn]:
    """None unless one clearly does. Then weaker ones count too, since an answer may need several."""
    found = [each for each in found if all(_still_holds(each, match) for match in each.matches)]
    if opening.query.browses:
        return found if opening.looks_back else []
    evidence = [_evidence(each, meaning) for each in found]
    best = max(evidence, default=0)
    if best < _least_evidence(opening):
        return []
    needed = max(_SUPPORTING, _SHARE_OF_THE_BEST * best)
    return [each for each, value in zip(found, evidence, strict=True) if value >= needed]


def _least_evidence(opening: Question) -> float:
    if opening.looks_back:
        return _CLEAR_IF_LOOKING_BACK
    return _CLEAR_IF_PERSONAL if opening.is_personal else _CLEAR


def _evidence(found: FoundTurn, meaning: Meaning | None) -> float:
    """One sentence may bear on the opening in a message that is about something else."""
    turn = IndexedTurn(searchable(found.conversation, found.matches[0].turn, found.turn), found.entry)
    values = []
    for match in found.matches:
        closeness = max([match.closeness, *turn.closeness(match.place, match.passage, meaning)])
        values.append(max(replace(match, closeness=closeness).evidence, match.identifier))
    return max(values)


@dataclass(frozen=True, slots=True)
class _Quoter:
    probes: frozenset[str]
    """What all forms of each of the opening's words hold."""
    meaning: Meaning | None
    rules: QuoteRules

    def excerpt(self, found: FoundTurn, rank: int) -> Excerpt | None:
        conversation = found.conversation
        best = found.matches[0]
        said = searchable(conversation, best.turn, found.turn)
        if not said[0].id:
            # A summary stands for it, whose snippets know which facts they state.
            said = searchable(self.rules.outdated.heading(conversation), best.turn, found.turn)
        turn = IndexedTurn(said, found.entry)
        if not said or turn.is_off_the_record:
            return None

        question = next((each for each in found.matches if said[each.place].role == "user"), None)
        reply = next((each for each in found.matches if said[each.place].role == "assistant"), None)
        has_question = said[0].role == "user"
        user = ""
        if has_question:
            user = self._quoted(turn, 0, question.passage if question else 0, conversation, whole=rank < _WHOLE)
        assistant = ""
        wants_reply = reply or (rank < _WITH_REPLY and len(said) > 1)
        if wants_reply and conversation.progress.may_show_reply(best.turn):
            place, passage = (reply.place, reply.passage) if reply else (1, best.next_passage)
            if not has_question or self.rules.allows_reply_to(said[0], conversation.id, sensitive=turn.is_sensitive):
                assistant = self._quoted(turn, place, passage, conversation)
        if not user and not assistant:
            return None
        return Excerpt(conversation.id, best.turn, said[0].id, said[0].created_at, user, assistant)

    def _quoted(
        self, turn: IndexedTurn, place: int, passage: int, conversation: Conversation, *, whole: bool = False
    ) -> str:
        """The passage's best sentences, in their order."""
        message = turn.said[place]
        quotes = turn.quotes(place, passage, self.meaning)
        scores = [self._score(each) for each in quotes]
        order = sorted(range(len(quotes)), key=lambda at: -scores[at])
        if message.role == "user":
            order = [at for at in order if whole or scores[at] >= scores[order[0]] - _NEARLY_AS_GOOD]
        else:
            # An answer often follows the sentence that repeats the question's words.
            order = [*range(order[0], len(quotes)), *range(order[0] - 1, -1, -1)]
        chosen = []
        room = _PASSAGE_CHARS
        for at in order:
            quote = quotes[at]
            if at != order[0] and len(quote.text) > room:
                break
            if self.rules.allows(quote.text, message, conversation.id, sensitive=quote.sensitive):
                chosen.append(at)
                room -= len(quote.text)
        parts: list[str] = []
        for at in sorted(chosen):
            if parts and at - 1 not in chosen:
                parts.append("…")
            parts.append(shorten(quotes[at].text, _PASSAGE_CHARS))
        return " ".join(parts)

    def _score(self, quote: Quote) -> float:
        folded = fold(quote.text)
        shared = sum(probe in folded for probe in self.probes)
        asks = quote.text.endswith(("?", "？"))
        return quote.closeness + shared / max(len(self.probes), 1) / 2 - _ASKING * asks


def _still_holds(found: FoundTurn, match: Match) -> bool:
    """The store has the very text that was matched."""
    said = searchable(found.conversation, match.turn, found.turn)
    return match.place < len(said) and fingerprint([said[match.place].text]) == match.fingerprint
