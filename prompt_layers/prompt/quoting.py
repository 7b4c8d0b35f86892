"""Which stored words may be put into a prompt that did not ask for them."""

from dataclasses import dataclass, replace

from prompt_layers.facts.outdated import Outdated
from prompt_layers.language.privacy import screen_passage
from prompt_layers.records import Message

_QUESTION_CHARS = 2_000


@dataclass(frozen=True, slots=True)
class QuoteRules:
    outdated: Outdated
    allow_sensitive: bool

    def allows(self, text: str, message: Message, conversation_id: str, *, sensitive: bool | None) -> bool:
        """`text` is a part of `message`. `sensitive` is the index's word on it, if it has one."""
        if sensitive and not self.allow_sensitive:
            return False
        if self.outdated.covers(text, message.created_at, message.role):
            return False
        if self.outdated.states_past_fact(replace(message, text=text, cuts=()), conversation_id):
            return False
        return sensitive is False or screen_passage(text, allow_sensitive=self.allow_sensitive) == text

    def allows_reply_to(self, question: Message, conversation_id: str, *, sensitive: bool | None) -> bool:
        """A reply repeats its question's matter in other words, which no rule would know."""
        return self.allows(question.text[:_QUESTION_CHARS].strip(), question, conversation_id, sensitive=sensitive)
