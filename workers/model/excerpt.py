"""What one call shows the worker model of a conversation, and of the facts that it may touch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from prompt_layers.facts.provenance import Exchange, own_sentences
from prompt_layers.language import keywords, speech, words
from prompt_layers.prompt.user_memory import switched_off
from prompt_layers.records import Account, Conversation, Fact, Turn

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

TEMPLATE = "workers/conversation"
TURNS = 60
FACTS = 40
_MESSAGE_CHARS = 1_500
_REPLY_CHARS = 500
_CALL_CHARS = 8_000


@dataclass(frozen=True, slots=True)
class Excerpt:
    conversation: Conversation
    start: int
    turns: Sequence[Turn]
    before: Turn | None
    """The turn before them, which the first may answer."""
    shown: Sequence[Exchange]
    """Each of `turns` as the model sees it."""
    wants_facts: bool

    @property
    def stop(self) -> int:
        return self.start + len(self.turns)

    @property
    def messages(self) -> list[str]:
        return [each.said for each in self.shown if each.said]

    @property
    def is_worth_a_call(self) -> bool:
        return any(map(keywords.content_terms, self.messages))


def take_excerpt(
    conversation: Conversation, start: int, turns: Sequence[Turn], before: Turn | None, account: Account
) -> Excerpt:
    """As many of the turns as fit one call."""
    shown: list[Exchange] = []
    size = 0
    for position, turn in enumerate(turns, start):
        exchange = _as_shown(turn)
        shown.append(exchange if conversation.progress.may_show_reply(position) else replace(exchange, reply=""))
        size += len(shown[-1].said) + len(shown[-1].reply)
        if size >= _CALL_CHARS:
            break
    excerpt = Excerpt(conversation, start, turns[: len(shown)], before, shown, wants_facts=False)
    may_save = account.switches.saved_memory and account.switches.infer
    return replace(excerpt, wants_facts=may_save and any(each.quotable for each in exchanges(excerpt)[1:]))


def exchanges(excerpt: Excerpt) -> list[Exchange]:
    """As they are stored, beginning with the turn before the excerpt."""
    role_from = excerpt.conversation.progress.role_from
    found = []
    for position, turn in enumerate([excerpt.before or Turn(()), *excerpt.turns], excerpt.start - 1):
        in_role = role_from is not None and role_from < position
        teaches = bool(turn.messages) and turn.teaches and turn.infers and not in_role
        found.append(replace(Exchange.of(turn), quotable=teaches))
    return found


def touchable(facts: Sequence[Fact], account: Account, scope: str, now: float) -> list[Fact]:
    """Neither a system's, nor another scope's, nor any that the user's switches keep from a model."""
    own = [fact for fact in facts if fact.scope == scope and fact.source != "system"]
    return [fact for fact in own if fact.status(now) == "active" and not switched_off(fact, account)]


def likeliest(facts: Sequence[Fact], excerpt: Excerpt, analyzer: "Analyzer") -> list[Fact]:
    """Those that the excerpt is likeliest to be about, oldest first. Blocks."""
    if len(facts) > FACTS:
        said = keywords.content_terms(" ".join(excerpt.messages))
        sentences = [each for message in excerpt.messages for each in own_sentences(message, None)]
        subjects = {analyzer.read(each.text).subject for each in sentences[:TURNS]}

        def closeness(fact: Fact) -> tuple[bool, int, float]:
            is_from_here = any(origin.conversation_id == excerpt.conversation.id for origin in fact.origins)
            shared = len(said & keywords.content_terms(fact.text))
            return is_from_here, shared + (fact.subject in subjects), fact.confirmed_at

        facts = sorted(facts, key=closeness)[-FACTS:]
    return sorted(facts, key=lambda fact: fact.confirmed_at)


def template_values(excerpt: Excerpt, facts: Sequence[Fact], extract: str) -> dict[str, object]:
    """`extract` is what the operator says is worth keeping for the user's app."""
    summary = excerpt.conversation.summary
    earlier = _as_shown(excerpt.before) if excerpt.before else None
    times = [message.created_at for turn in excerpt.turns for message in turn.messages]
    return {
        "messages": excerpt.messages,
        "turns": [each for each in excerpt.shown if each.said],
        "earlier": earlier if earlier and earlier.said else None,
        "said_at": max(times, default=excerpt.conversation.updated_at),
        "title": summary.title if summary and summary.by_model else "",
        "summary": summary.text if summary else "",
        "wants_facts": excerpt.wants_facts,
        "facts": facts,
        "extract": extract,
    }


def _as_shown(turn: Turn) -> Exchange:
    """The user's own words, without code and pastes, and both ends of the reply. Nothing that is off the record."""
    exchange = Exchange.of(turn)
    if speech.off_the_record(exchange.said):
        return Exchange("")
    reply = exchange.reply
    if len(reply) > _REPLY_CHARS:
        reply = f"{reply[: _REPLY_CHARS // 2]} … {reply[-_REPLY_CHARS // 2 :]}"
    return Exchange(words.shorten(speech.own_words(exchange.said), _MESSAGE_CHARS), reply)
