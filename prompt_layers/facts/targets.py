"""What a deletion is aimed at, and how the words of a "forget" are read as one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from prompt_layers.facts import conflicts, statements
from prompt_layers.facts.fact_passages import FactPassages
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.selection import EVERYTHING, Selection
from prompt_layers.language import claims, keywords
from prompt_layers.language.restating import restating
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.words import terms
from prompt_layers.records import Conversation, Fact, Trace


@dataclass(frozen=True, slots=True)
class DeletionTarget:
    facts: tuple[FactPassages, ...] = ()
    """With their earlier versions. One without an id is a statement of which no fact was made."""
    topics: tuple[Trace, ...] = ()
    topic_scopes: tuple[str, ...] = ()
    conversations: frozenset[str] = frozenset()
    """The refs of those that go whole. No other conversation changes then."""
    ended_by: float = math.inf
    """Of these, one whose last message is later stays."""
    selection: Selection = EVERYTHING
    spared_texts: tuple[str, ...] = ()
    """What the selection leaves, which the tombstones must let through."""

    @property
    def fact_ids(self) -> set[str]:
        return {each.fact.id for each in self.facts if each.fact.id} - self.selection.unticked

    def takes_whole(self, conversation: Conversation) -> bool:
        return conversation.ref in self.conversations and conversation.updated_at <= self.ended_by

    def facts_in(self, scope: str) -> list[FactPassages]:
        return [] if self.conversations else [each for each in self.facts if each.reaches(scope)]

    def topics_in(self, scope: str) -> tuple[Trace, ...]:
        return self.topics if scope in self.topic_scopes else ()

    def is_in(self, text: str, scope: str) -> bool:
        """The text states one of the facts, or names the topic."""
        stated = any(each.is_stated_in(text) for each in self.facts_in(scope))
        return stated or keywords.holds(self.topics_in(scope), text)


def target_for(ledger: Ledger, named: Iterable[Fact]) -> DeletionTarget:
    """These facts and their earlier versions."""
    ids = ledger.versions(fact.id for fact in named)
    scoped = [fact for fact in ledger.active() if fact.scope and fact.id not in ids]
    found = []
    for fact_id in sorted(ids):
        deleted = FactPassages(ledger.facts[fact_id])
        spared = {fact.scope for fact in scoped if not deleted.fact.scope and deleted.is_stated_in(fact.text)}
        found.append(replace(deleted, spared_scopes=spared))
    return DeletionTarget(tuple(found))


def is_statement(text: str) -> bool:
    """It says something of the user, as "I live in Lyon" does, and is not the name of a topic."""
    language = language_of(plain(text))
    has_subject = language["clauses.subject"].match(claims.normalised(text, language))
    return not keywords.keys_named(text) and bool(has_subject or claims.parse(text).key)


def facts_about(text: str, facts: Sequence[Fact]) -> list[Fact]:
    """For a statement, the facts that make it. For a topic, those that name it. A shared name is not enough."""
    if same := restating(text, [fact.text for fact in facts]):
        return [fact for fact in facts if fact.text in same]
    if is_statement(text):
        wanted = statements.wordings(text)
        return [fact for fact in facts if statements.states(fact.text, wanted) or _restates(text, fact)]
    topics = keywords.topic_traces(text)
    aimed = [fact for fact in facts if _names_key(text, fact)] or keywords.aim(text, facts)
    return [fact for fact in facts if fact in aimed or keywords.holds(topics, fact.text)]


def named_whole(text: str, active: Sequence[Fact]) -> Fact | None:
    """The one fact that the text restates, or whose key it names. None if it fits none, several, or only a part."""
    about = facts_about(text, active)
    restated = [fact for fact in about if _restates(text, fact)]
    if restated:
        # A guess that says it too goes with it. Another stated fact would stay, and go on saying it.
        others = [fact for fact in about if fact not in restated and fact.source != "inferred"]
        return restated[0] if len(restated) == 1 and not others else None
    if len(about) != 1:
        return None
    fact = about[0]
    wanted = keywords.content_terms(text)
    names_key = fact.key in keywords.keys_named(text) or _names_key(text, fact)
    own = keywords.content_terms(fact.text)
    covers_it = len(own) > 1 and all(any(keywords.alike(term, other) for other in wanted) for term in own)
    return fact if names_key or covers_it else None


def _names_key(text: str, fact: Fact) -> bool:
    """As "my dog's name" does `dog_name`."""
    key_terms = set(terms((fact.key or "").replace("_", " ")))
    return bool(key_terms) and keywords.content_terms(text) <= key_terms <= set(terms(text))


def _restates(text: str, fact: Fact) -> bool:
    if restating(text, [fact.text]):
        return True
    said, held = claims.parse(text), claims.parse(fact.text)
    if conflicts.relate(said, held) == conflicts.relate(held, said) == "repeats":
        return True
    whole = statements.wordings(text, fact.kind)[:1]
    signatures = {each.signature for each in statements.wordings(fact.text, fact.kind)}
    return any(each.signature in signatures for each in whole) and not said.detail
