"""Which stored words may be put into a prompt that did not ask for them."""

from dataclasses import dataclass, replace

from prompt_layers.facts.outdated import Outdated
from prompt_layers.language.hash_cache import HashCache
from prompt_layers.language.privacy import screen_passage
from prompt_layers.records import Message

_QUESTION_CHARS = 2_000

_passed = {allow_sensitive: HashCache[bool](10_000) for allow_sensitive in (False, True)}
"""The index does not judge a reply's sentences, and a user's openings on one subject quote the same ones."""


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
        return sensitive is False or _passes_screening(text, self.allow_sensitive)

    def allows_reply_to(self, question: Message, conversation_id: str, *, sensitive: bool | None) -> bool:
        """A reply repeats its question's matter in other words, which no rule would know."""
        return self.allows(question.text[:_QUESTION_CHARS].strip(), question, conversation_id, sensitive=sensitive)


def _passes_screening(text: str, allow_sensitive: bool) -> bool:
    passes = _passed[allow_sensitive].get(text)
    if passes is None:
        passes = screen_passage(text, allow_sensitive=allow_sensitive) == text
        _passed[allow_sensitive].put(text, passes)
    return passes
