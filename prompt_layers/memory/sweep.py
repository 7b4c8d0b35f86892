"""What a deletion reaches. Pure: operations/deletion.py reads the records and writes the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from prompt_layers.memory import intent, privacy, traces
from prompt_layers.memory.ledger import Ledger
from prompt_layers.memory.tombstones import without
from prompt_layers.records import Conversation, Fact, Insight, Summary, Trace, Turn

Lost = Mapping[tuple[str, str], set[str] | None]
"""By scope and conversation id, the messages that go; None for all."""
_TARGETS = 50


@dataclass(frozen=True, slots=True)
class Scent:
    """Distinctive words, and where to look for them."""

    traces: tuple[Trace, ...]
    scopes: tuple[str, ...] | None
    """None is everywhere: every scope saw an unscoped fact, so a reply in any may repeat it."""
    echoes_since: float | None = None
    """If set, only replies from then on that bring the thing up by themselves. The user's other words stay."""

    def reaches(self, scope: str) -> bool:
        return self.scopes is None or scope in self.scopes


@dataclass(frozen=True, slots=True)
class Hunt:
    facts: frozenset[str] = frozenset()
    origins: frozenset[tuple[str, str | None, str | None]] = frozenset()
    """Scope, conversation id and message id. These turns go whole."""
    scents: tuple[Scent, ...] = ()
    conversation: str | None = None
    """The ref of one that goes whole."""

    def traces_in(self, scope: str) -> list[Trace]:
        return [t for scent in self.scents if scent.reaches(scope) and scent.echoes_since is None for t in scent.traces]


def hunt_for(ledger: Ledger, doomed: Iterable[Fact], *, gently: bool = False) -> Hunt:
    """For these facts and their earlier versions. `gently` spares the user's other words on those, and on guesses."""
    doomed = list(doomed)
    named = {fact.id for fact in doomed}
    ids = ledger.versions(named)
    facts = [ledger.facts[each] for each in sorted(ids)]
    staying = [fact for fact in ledger.active() if fact.id not in ids and fact.source != "inferred"]
    scents = tuple(
        Scent(
            traces.traces(fact.text, keep=[each.text for each in staying if each.scope in (fact.scope, "")]),
            (fact.scope,) if fact.scope else None,
            fact.created_at if gently and (fact.source == "inferred" or fact.id not in named) else None,
        )
        for fact in facts
    )
    origins = frozenset(
        (fact.scope, origin.conversation_id, origin.message_id)
        for fact in facts
        for origin in fact.origins
        if origin.message_id
    )
    return Hunt(frozenset(ids), origins, scents)


def sweep_turns(hunt: Hunt, conversation: Conversation, turns: Sequence[Turn]) -> dict[int, Turn]:
    """The turns that change, by position."""
    wanted = hunt.traces_in(conversation.scope)
    echoes = [each for each in hunt.scents if each.echoes_since is not None and each.reaches(conversation.scope)]
    changed = {}
    for position, turn in enumerate(turns):
        if any((conversation.scope, conversation.id, message.id) in hunt.origins for message in turn.messages):
            changed[position] = Turn(())
            continue
        here = wanted + [trace for echo in echoes if _is_echo(echo, turn) for trace in echo.traces]
        if here and (swept := _without(turn, here)).messages != turn.messages:
            changed[position] = swept
    return changed


def heed_forgetting(turns: Sequence[Turn]) -> list[Turn]:
    """For history that we did not see when it was said: a "forget" in it goes, with what it named before it."""
    targets: list[str] = []
    wanted: list[Trace] = []
    kept = []
    for turn in reversed(turns):
        wishes = [wish for each in turn.messages if each.role == "user" for wish in intent.detect(each.text)]
        stated = [Fact("", wish.text) for wish in wishes if isinstance(wish, intent.Remember)]
        if forgotten := [wish.target for wish in wishes if isinstance(wish, intent.Forget)]:
            for target in forgotten[: _TARGETS - len(targets)]:
                targets.append(target)
                wanted += traces.topic_traces(target)
            turn = Turn(())
        elif stated and any(traces.aim(target, stated) for target in targets):
            turn = Turn(())
        kept.append(_without(turn, wanted) if wanted else turn)
    return kept[::-1]


def _without(turn: Turn, wanted: Sequence[Trace]) -> Turn:
    return without(turn, lambda text: traces.holds(wanted, text))


def _is_echo(scent: Scent, turn: Turn) -> bool:
    if not turn.messages or turn.messages[-1].created_at < (scent.echoes_since or 0):
        return False
    return not any(each.role == "user" and traces.holds(scent.traces, each.text) for each in turn.messages)


def sweep_heading(hunt: Hunt, conversation: Conversation, lost: set[str]) -> tuple[str | None, Summary | None]:
    """The conversation's title and summary, without what names the thing or came from the `lost` messages."""
    wanted = hunt.traces_in(conversation.scope)
    title, summary = conversation.title, conversation.summary
    if title and traces.holds(wanted, title):
        title = None
    if summary is None:
        return title, None
    snippets = tuple(s for s in summary.snippets if s.message_id not in lost and not traces.holds(wanted, s.text))
    if lost or snippets != summary.snippets or traces.holds(wanted, summary.title):
        # A model's words may paraphrase any message that it read; but of archived turns they are all there is.
        summary = Summary("", () if summary.by_model and not conversation.archived else snippets)
    return title, summary


def sweep_facts(hunt: Hunt, ledger: Ledger, lost: Lost) -> list[Fact]:
    """Removes the hunted facts, and the guesses that rested on what goes. Other stated facts lose only quotes."""
    doomed = {fact_id: ledger.facts[fact_id] for fact_id in hunt.facts if fact_id in ledger.facts}
    for (scope, conversation_id), message_ids in lost.items():
        orphans = ledger.withdraw(scope, conversation_id, message_ids)
        # A mere interest holds none of the words that are hunted, but it stands for them.
        doomed |= {f.id: f for f in orphans if f.source == "inferred" or (hunt.scents and privacy.is_interest(f.text))}
    for fact in list(ledger.facts.values()):
        if not (wanted := hunt.traces_in(fact.scope)) or fact.id in doomed:
            continue
        stands = fact.source == "system" or (fact.source == "user" and fact.status(ledger.now) == "active")
        if not stands and traces.holds(wanted, fact.text):
            doomed[fact.id] = fact
        elif any(origin.quote and traces.holds(wanted, origin.quote) for origin in fact.origins):
            ledger.put(replace(fact, origins=tuple(replace(origin, quote=None) for origin in fact.origins)))
    for fact_id in doomed:
        ledger.remove(fact_id)
    return list(doomed.values())


def sweep_insights(hunt: Hunt, insights: Iterable[Insight], lost: Lost) -> list[Insight]:
    """Those that go. The next nightly run makes them again from what is left."""

    def cites_lost(insight: Insight) -> bool:
        for source in insight.sources:
            messages = lost.get((insight.scope, source.conversation_id), set())
            if messages is None or source.message_id in messages:
                return True
        return False

    return [each for each in insights if cites_lost(each) or traces.holds(hunt.traces_in(each.scope), each.text)]
