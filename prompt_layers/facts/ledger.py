"""A user's facts, and the changes that keep them consistent: add, confirm, supersede, retire, remove."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.errors import FactRefused
from prompt_layers.facts import conflicts
from prompt_layers.facts.conflicts import Add, Confirm, Refuse, Supersede
from prompt_layers.records import RANK, Fact, Origin


@dataclass(frozen=True, slots=True)
class Saved:
    fact: Fact
    repeated: bool = False
    displaced: tuple[Fact, ...] = ()
    note: str | None = None
    """Says what the privacy rules took out, if anything."""


class Ledger:
    """`changed` and `removed` are what must be written afterwards."""

    def __init__(self, facts: Iterable[Fact], now: float) -> None:
        self.facts = {fact.id: fact for fact in facts}
        self.now = now
        self._changed: set[str] = set()
        self.removed: set[str] = set()

    @property
    def changed(self) -> list[Fact]:
        return [self.facts[fact_id] for fact_id in sorted(self._changed)]

    def active(self, scope: str | None = None) -> list[Fact]:
        return [
            fact for fact in self.facts.values() if fact.status(self.now) == "active" and scope in (None, fact.scope)
        ]

    def put(self, fact: Fact) -> Fact:
        self.facts[fact.id] = fact
        self._changed.add(fact.id)
        self.removed.discard(fact.id)
        return fact

    def remove(self, fact_id: str) -> None:
        """What the fact had superseded stays in the history."""
        gone = self.facts.pop(fact_id)
        self._changed.discard(fact_id)
        self.removed.add(fact_id)
        for earlier in [fact for fact in self.facts.values() if fact.superseded_by == fact_id]:
            if gone.superseded_by and gone.superseded_by != earlier.id:
                self.put(replace(earlier, superseded_by=gone.superseded_by))
            else:
                ended = earlier.superseded_at or self.now
                self.put(replace(earlier, superseded_by=None, superseded_at=None, retired_at=ended, merged=False))

    def retire(self, fact: Fact) -> Fact:
        retired = self.put(replace(fact, retired_at=self.now))
        self._trim_past(fact.scope)
        return retired

    def restore(self, fact: Fact) -> Saved | Refuse:
        """It holds again, as if it were said now. An end that has passed is lifted."""
        end = fact.expires_at if fact.expires_at and fact.expires_at > self.now else None
        back = replace(
            fact,
            superseded_by=None,
            superseded_at=None,
            retired_at=None,
            expires_at=end,
            confirmed_at=self.now,
            merged=False,
        )
        self._make_room(back)
        result = self.propose(back, replace=True)
        if isinstance(result, Saved) and result.fact.id != fact.id:
            # Another fact says the same by now.
            self.supersede(replace(fact, retired_at=None), result.fact)
        return result

    def propose(self, new: Fact, *, replace: bool, keep_refused: bool = False) -> Saved | Refuse:
        """`keep_refused` files a losing statement in the history, which also takes it out of titles and snippets.

        Raises `FactRefused` if the user has no room for another fact.
        """
        new = _no_later_than(new, self.now)
        if new.status(self.now) == "expired":
            return Saved(self.file(new))
        rivals = [fact for fact in self.active(new.scope) if fact.id != new.id]
        decision = self._overruled(new) or conflicts.resolve(new, rivals, replace=replace)
        if isinstance(decision, Add) and decision.doubtful:
            new = _without_key(new)
        if isinstance(decision, Refuse):
            if keep_refused and decision.reason != "retired":
                self.file(_superseded(new, decision.by, self.now))
            return decision

        displaced: Sequence[Fact] = decision.facts if isinstance(decision, Supersede) else ()
        if isinstance(decision, Confirm):
            # A guess that stands beside the key's holder does not displace it by being repeated.
            stands_beside = new.source == "inferred" and decision.fact.key is None
            saved = _confirmed(decision.fact, _without_key(new) if stands_beside else new)
            # A repeat may bring a key that another fact holds.
            holders = [f for f in rivals if f.id != saved.id and saved.key is not None and f.key == saved.key]
            if winner := next((f for f in holders if RANK[f.source] > RANK[saved.source]), None):
                return Refuse(winner, "rank")
            displaced = holders
        else:
            held = any(fact.key == new.key for fact in rivals if fact not in displaced)
            saved = _without_key(new) if held else new
            if not displaced and new.id not in self.facts:
                self._make_room(new)
        self.put(saved)
        displaced = (*displaced, *self._outranked_in_scopes(saved))
        for fact in displaced:
            self.supersede(fact, saved)
        return Saved(saved, isinstance(decision, Confirm), tuple(displaced))

    def contradicts_stated(self, guess: Fact) -> bool:
        """Whether it is newer than, and at odds with, something that the user asked to have remembered."""
        rivals = conflicts.contradicted(guess, self.active(guess.scope))
        is_newer = all(each.confirmed_at <= guess.confirmed_at for each in rivals)
        return is_newer and {each.source for each in rivals} - {"inferred"} == {"user"}

    def put_beside(self, new: Fact) -> Fact:
        """Adds it without displacing anything."""
        known = [each for each in self.active(new.scope) if each.text == new.text]
        return known[0] if known else self.put(_without_key(new))

    def supersede(self, old: Fact, by: Fact) -> None:
        self.put(_superseded(old, by, self.now))
        self._trim_past(old.scope)

    def merge(self, repeat: Fact, into: Fact) -> Fact:
        """`into` says the same in other words. It gains the repeat's origins and date, and `restore` undoes it."""
        said_at = into.confirmed_at if into.source == "system" else max(into.confirmed_at, repeat.confirmed_at)
        kept = self.put(replace(into, origins=_joined(into.origins, repeat.origins), confirmed_at=said_at))
        self.supersede(replace(repeat, merged=True), kept)
        return kept

    def versions(self, fact_ids: Iterable[str]) -> set[str]:
        """These facts and their earlier versions. What the user stated is no version of a guess that retired it."""
        found = set(fact_ids)

        def is_version(fact: Fact) -> bool:
            if fact.id in found or fact.superseded_by not in found:
                return False
            return fact.source == "inferred" or self.facts[fact.superseded_by].source != "inferred"

        while earlier := {fact.id for fact in self.facts.values() if is_version(fact)}:
            found |= earlier
        return found

    def withdraw(self, scope: str, conversation_id: str, message_ids: set[str] | None = None) -> list[Fact]:
        """Takes away the origins in these messages (None: the whole conversation). Returns the facts left with none.

        Those are still in the ledger, with their first origin less its quote: whether they go too depends on why
        the messages went.
        """
        orphans = []
        for fact in list(self.facts.values()):
            kept = tuple(
                origin
                for origin in fact.origins
                if (fact.scope, origin.conversation_id) != (scope, conversation_id)
                or (message_ids is not None and origin.message_id not in message_ids)
            )
            if len(kept) < len(fact.origins):
                fact = self.put(replace(fact, origins=kept or (replace(fact.origins[0], quote=None),)))
                if not kept:
                    orphans.append(fact)
        return orphans

    def _overruled(self, new: Fact) -> Refuse | None:
        """By an unscoped system fact, or because it is a wording that has been retired or corrected since."""
        if retired := self._retired_as(new):
            return Refuse(retired, "retired")
        if new.scope and new.source != "system":
            trusted = [fact for fact in self.active("") if fact.source == "system"]
            if isinstance(decision := conflicts.resolve(new, trusted, replace=True), Refuse):
                return decision
        later = [
            fact
            for fact in self.facts.values()
            if fact.scope == new.scope
            and fact.superseded_by in self.facts
            and (fact.superseded_at or 0) > new.confirmed_at
            and fact.text.casefold() == new.text.casefold()
        ]
        for fact in later:
            successor = self.facts[fact.superseded_by or ""]
            if new.source != "system" and successor.confirmed_at > new.confirmed_at:
                return Refuse(successor, "older")
        return None

    def _retired_as(self, new: Fact) -> Fact | None:
        """Words from before a retirement do not undo it, and a retired guess is not made again of the same words."""
        for fact in self.facts.values():
            if fact.retired_at is None or fact.scope != new.scope or fact.id == new.id or new.source == "system":
                continue
            is_same_guess = new.source == fact.source == "inferred" and new.text.casefold() == fact.text.casefold()
            cites = {(each.conversation_id, each.message_id) for each in fact.origins if each.message_id}
            is_old = new.confirmed_at < fact.retired_at or any(
                (each.conversation_id, each.message_id) in cites for each in new.origins
            )
            if is_same_guess or (is_old and conflicts.relation(new.text, fact.text) == "repeats"):
                return None if any(each.text == new.text for each in self.active(new.scope)) else fact
        return None

    def _outranked_in_scopes(self, new: Fact) -> Sequence[Fact]:
        """Every scope sees an unscoped system fact, so it also retires what the user said there."""
        if new.scope or new.source != "system":
            return ()
        scoped = [fact for fact in self.active() if fact.scope and fact.source != "system"]
        return [fact for fact in scoped if isinstance(conflicts.resolve(new, [fact], replace=True), Supersede)]

    def file(self, past: Fact) -> Fact:
        """Puts a superseded, retired or expired fact straight into the history."""
        for fact in self.facts.values():
            if (fact.scope, fact.text, fact.status(self.now)) == (past.scope, past.text, past.status(self.now)):
                return self.put(replace(fact, origins=_joined(fact.origins, past.origins)))
        self.put(past)
        self._trim_past(past.scope)
        return past

    def _make_room(self, new: Fact) -> None:
        active = self.active()
        if len(active) < limits.ACTIVE_FACTS:
            return
        # A key that is bound to a scope may change nothing outside it.
        guesses = [fact for fact in active if fact.source == "inferred" and new.scope in ("", fact.scope)]
        stalest = min(guesses, key=lambda fact: fact.confirmed_at, default=None)
        if stalest is None or (new.source == "inferred" and stalest.confirmed_at >= new.confirmed_at):
            raise FactRefused(f"A user or team may have {limits.ACTIVE_FACTS} active facts at most. Delete some first.")
        self.remove(stalest.id)

    def _trim_past(self, scope: str) -> None:
        if len(self.facts) > limits.PAST_FACTS:
            past = [fact for fact in self.facts.values() if fact.scope == scope and fact.status(self.now) != "active"]
            past.sort(key=lambda fact: fact.superseded_at or fact.retired_at or fact.expires_at or 0)
            for fact in past[: -limits.PAST_FACTS]:
                self.remove(fact.id)


def with_origin(fact: Fact, origin: Origin) -> Fact:
    return replace(fact, origins=_joined(fact.origins, [origin]))


def _without_key(fact: Fact) -> Fact:
    return replace(fact, key=None)


def _no_later_than(fact: Fact, now: float) -> Fact:
    """A message dated in the future would outdo every correction until then. A system's times are its own."""
    return replace(fact, confirmed_at=now) if fact.confirmed_at > now and fact.source != "system" else fact


def _superseded(old: Fact, by: Fact, now: float) -> Fact:
    return replace(old, superseded_by=by.id, superseded_at=now)


def _joined(known: Sequence[Origin], new: Sequence[Origin]) -> tuple[Origin, ...]:
    """The first origin is kept for good, as it is the one that people ask about."""
    origins = list({(each.conversation_id, each.message_id, each.key): each for each in (*known, *new)}.values())
    return (*origins[:1], *origins[1:][1 - limits.FACT_ORIGINS :])


def _confirmed(known: Fact, new: Fact) -> Fact:
    joined = replace(known, origins=_joined(known.origins, new.origins))
    if RANK[new.source] < RANK[known.source]:
        # A system fact's time is its system's, which later syncs are compared with.
        renewed = known.confirmed_at if known.source == "system" else max(known.confirmed_at, new.confirmed_at)
        return replace(joined, confirmed_at=renewed)
    promoted = RANK[new.source] > RANK[known.source]
    if not promoted and new.confirmed_at < known.confirmed_at:
        return joined
    given_key = new.key if new.key != conflicts.derive_key(new.text) else None
    text = new.text if promoted or new.source == "system" or new.expires_at != known.expires_at else known.text
    return replace(
        joined,
        text=text,
        source=new.source,
        kind=new.kind if promoted else known.kind,
        key=(new.key if new.source == "system" else given_key) or known.key or new.key,
        consented=known.consented or new.consented,
        subject=known.subject or new.subject,
        confirmed_at=max(known.confirmed_at, new.confirmed_at),
        expires_at=known.expires_at if new.expires_at is None and text == known.text else new.expires_at,
    )
