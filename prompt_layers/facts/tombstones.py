"""Knowing a deleted fact or topic again without keeping it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Self

from prompt_layers.facts import cuts, removal, statements
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language.words import sentences, topic_terms
from prompt_layers.records import Message, Role, Tombstone, Trace, Turn, Wording


def for_topic(fingerprinter: Fingerprinter, trace: Trace, scope: str, now: float) -> Tombstone:
    return Tombstone(_hashed(fingerprinter, trace), scope, now, other_scopes=False)


def for_fact(
    fingerprinter: Fingerprinter, wordings: Iterable[Wording], names: Iterable[Trace], scope: str, now: float
) -> Tombstone:
    hidden = tuple(
        Wording(fingerprinter.hash(each.signature), each.length, _hashed(fingerprinter, each.anchors))
        for each in wordings
    )
    return Tombstone((), scope, now, hidden, tuple(_hashed(fingerprinter, name) for name in names))


def sparing(fingerprinter: Fingerprinter, tombstone: Tombstone, texts: Iterable[str]) -> Tombstone:
    """The tombstone, blind to the sentences of these texts."""
    alone = Tombstones(fingerprinter, [tombstone])
    found = {
        sentence
        for text in texts
        for sentence in sentences(text)
        if alone.found_in(sentence) or alone.echoed_in(sentence)
    }
    return replace(tombstone, spared=_hashed(fingerprinter, found))


def _hashed(fingerprinter: Fingerprinter, words: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(map(fingerprinter.hash, words)))


def joined(known: Sequence[Tombstone], new: Sequence[Tombstone]) -> list[Tombstone]:
    """A new one takes the place of an older one for the same thing."""

    def thing(tombstone: Tombstone) -> Tombstone:
        return replace(tombstone, at=0, pending=False, spared=())

    again = set(map(thing, new))
    return [each for each in known if thing(each) not in again] + list(dict.fromkeys(new))


class Tombstones:
    """Some of a user's tombstones, with the means to match them against text."""

    def __init__(self, fingerprinter: Fingerprinter, items: Iterable[Tombstone]) -> None:
        self._fingerprinter = fingerprinter
        self._digest = cache(fingerprinter.hash)
        self.items = list(items)

    @classmethod
    def in_scope(cls, fingerprinter: Fingerprinter, items: Iterable[Tombstone], scope: str) -> Self:
        return cls(
            fingerprinter, (each for each in items if each.scope == scope or (not each.scope and each.other_scopes))
        )

    def where(self, keep: Callable[[Tombstone], bool]) -> Self:
        return type(self)(self._fingerprinter, filter(keep, self.items))

    def after(self, said_at: float) -> Self:
        """Those that were set after something was said. What is said later is said anew."""
        return self.where(lambda each: each.at >= said_at)

    def found_in(self, text: str, role: Role = "user") -> list[Tombstone]:
        """The facts that the text states, and the topics that it names."""
        return [each for each in self._likely(text) if self._is_in(each, text, role)]

    def covers_fact(self, text: str) -> bool:
        """A fact with this text was deleted, or is about a deleted topic."""
        if not self.items or self.found_in(text):
            return bool(self.items)
        own = {self._digest(each.signature) for each in statements.wordings(text, "instruction")}
        return any(wording.signature in own for each in self.items for wording in each.wordings)

    def resembles(self, text: str) -> bool:
        """It has most of the distinctive words of a deleted fact. Enough not to guess it, but not to delete."""
        held = set(map(self._digest, topic_terms(text)))
        signs = [sign for each in self.items for sign in (*each.names, *(wording.anchors for wording in each.wordings))]
        return any(sign and 2 * len(held.intersection(sign)) >= len(sign) for sign in signs)

    def echoed_in(self, text: str, role: Role = "assistant") -> list[Tombstone]:
        """Like `found_in`, but a name that a fact gave counts too."""
        likely = self._likely(text)
        return [each for each in likely if self._is_in(each, text, role) or self._holds_name(each, text)]

    def clean_history(self, turn: Turn) -> Turn:
        """For a turn from before the deletions: it loses what they would have taken, had it been stored."""
        return self.where(lambda each: not each.with_conversation)._clean(turn, echoes=False)

    def clean_echoes(self, turn: Turn) -> Turn:
        """For a turn whose model has seen the deleted words. Its reply also loses the names that a fact gave."""
        return self._clean(turn, echoes=True)

    def _clean(self, turn: Turn, *, echoes: bool) -> Turn:
        likely = self._likely("\n".join(message.text for message in turn.messages))
        for tombstone in likely:
            if not tombstone.hashes:
                turn = self._without_fact(tombstone, turn, echoes)
        topics = [each for each in likely if each.hashes]
        for spared in dict.fromkeys(each.spared for each in topics):
            hashes = [each.hashes for each in topics if each.spared == spared]
            turn = removal.without_topic(turn, hashes, self._digest, partial(self._without_spared, spared))
        return turn

    def _without_spared(self, spared: Sequence[str], text: str) -> str:
        """Line breaks take the place of each spared sentence, so that the rest keeps its offsets."""
        for span in list(cuts.sentence_spans(text)) if spared else ():
            if self._fingerprinter.hash(text[span.start : span.stop]) in spared:
                text = text[: span.start] + "\n" * len(span) + text[span.stop :]
        return text

    def _without_fact(self, tombstone: Tombstone, turn: Turn, echoes: bool) -> Turn:
        def stating(message: Message) -> list[range]:
            text = self._without_spared(tombstone.spared, message.text)
            return statements.stating_spans(text, tombstone.wordings, message.role, self._digest)

        def repeats(sentence: str, opens: bool) -> bool:
            return self._holds_name(tombstone, sentence)

        return removal.without_fact(turn, stating, repeats, is_origin=echoes)

    def _likely(self, text: str) -> list[Tombstone]:
        if not self.items:
            return []
        held = set(map(self._digest, topic_terms(text)))

        def signs(each: Tombstone) -> list[tuple[str, ...]]:
            return [each.hashes] if each.hashes else [*each.names, *(wording.anchors for wording in each.wordings)]

        return [each for each in self.items if any(map(held.issuperset, signs(each)))]

    def _is_in(self, tombstone: Tombstone, text: str, role: Role) -> bool:
        text = self._without_spared(tombstone.spared, text)
        if tombstone.hashes:
            return bool(removal.naming_spans(text, [tombstone.hashes], self._digest))
        return bool(statements.stating_spans(text, tombstone.wordings, role, self._digest))

    def _holds_name(self, tombstone: Tombstone, text: str) -> bool:
        return removal.names_any(self._without_spared(tombstone.spared, text), tombstone.names, self._digest)
