"""Adding the facts, insights and details of an export or of another user. Only what is missing is written."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.facts.joining import JoinedFacts, join_facts
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import masking
from prompt_layers.operations.conversations.histories import DELETED, holds_sensitive
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Citation, Fact, Insight
from prompt_layers.store.change import MOST_RECORDS
from prompt_layers.store.keys import conversation_ref, digest

_INSIGHTS_A_CHANGE = 20


@dataclass(frozen=True, slots=True)
class Profile:
    facts: Sequence[Fact]
    insights: Sequence[Insight]
    dismissed: Collection[Citation]
    name: str | None
    email: str | None
    created_at: float | None
    from_file: bool
    """A file is not trusted with secrets."""


@dataclass(slots=True)
class AddedProfile:
    facts: int = 0
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the kind of record and the reason."""
    switched: dict[str, bool] = field(default_factory=dict)
    """The switches that changed, with their new values."""


async def add_profile(context: MemoryContext, caller: Caller, guard: ImportGuard, profile: Profile) -> AddedProfile:
    user = guard.user
    new_ids: set[str] = set()

    async def add_details() -> None:
        account = await guard.account()
        change = user.change(account)
        if profile.created_at is not None or profile.name or profile.email or profile.dismissed:
            change.register(profile.created_at)
        change.introduce(account.name or profile.name, account.email or profile.email)
        await guard.commit(change)
        missing = list(set(profile.dismissed) - await user.dismissed())
        for start in range(0, len(missing), MOST_RECORDS):
            change = user.change(account)
            change.dismiss(missing[start : start + MOST_RECORDS])
            await guard.commit(change)

    async def add_facts() -> Counter[str]:
        account = await guard.account()
        joined = await plan_facts(context, caller, account, profile)
        for facts in _pieces(joined.writes):
            change = user.change(account)
            change.put_facts(facts, copied=True)
            change.invalidate_layers()
            texts = [fact.text for fact in facts if fact.source != "system" and not fact.consented]
            if await asyncio.to_thread(holds_sensitive, texts):
                change.note_sensitive()
            await guard.commit(change)
            new_ids.update(fact.id for fact in facts if fact.id in joined.new_ids)
            account = replace(account, revision=account.revision + 1)
        return joined.skipped

    async def add_insights() -> int:
        account = await guard.account()
        missing, deleted = await plan_insights(context, account, profile)
        for start in range(0, len(missing), _INSIGHTS_A_CHANGE):
            insights = missing[start : start + _INSIGHTS_A_CHANGE]
            change = user.change(account)
            change.put_insights(insights)
            if holds_sensitive([each.text for each in insights]):
                change.note_sensitive()
            await guard.commit(change)
            account = replace(account, revision=account.revision + 1)
        return deleted

    await retrying(add_details)
    skipped = Counter({("fact", reason): count for reason, count in (await retrying(add_facts)).items()})
    skipped["insight", DELETED] = await retrying(add_insights)
    return AddedProfile(len(new_ids), +skipped)


async def plan_facts(context: MemoryContext, caller: Caller, account: Account, profile: Profile) -> JoinedFacts:
    stored = await context.store.user(caller.owner).facts()
    fingerprinter = Fingerprinter(context.store.secret)
    scopes = {fact.scope for fact in profile.facts}
    tombstones = {scope: Tombstones.in_scope(fingerprinter, account.tombstones, scope) for scope in scopes}

    def refusal(fact: Fact) -> str | None:
        if fact.source == "system" and not caller.trusted:
            return "only the admin's or an app's key may import system facts"
        if profile.from_file and fact.source != "system" and masking.mask(fact.text) != fact.text:
            return "secrets are never saved"
        return DELETED if tombstones[fact.scope].after(fact.confirmed_at).covers_fact(fact.text) else None

    def without_deleted_quotes(fact: Fact) -> Fact:
        later = tombstones[fact.scope].after(fact.created_at)
        origins = (replace(o, quote=None) if o.quote and later.found_in(o.quote) else o for o in fact.origins)
        return replace(fact, origins=tuple(origins))

    def plan() -> JoinedFacts:
        incoming = [without_deleted_quotes(fact) for fact in _with_free_ids(profile.facts, stored)]
        return join_facts(stored, incoming, context.clock(), refusal)

    return await asyncio.to_thread(plan)


async def plan_insights(context: MemoryContext, account: Account, profile: Profile) -> tuple[list[Insight], int]:
    """The insights that are missing, and how many others stay out because of a deletion."""
    user = context.store.user(account.owner)
    fingerprinter = Fingerprinter(context.store.secret)
    scopes = {each.id: each.scope for each in await user.insights()}
    dismissed = await user.dismissed() - set(profile.dismissed)
    missing = []
    deleted = 0
    for insight in profile.insights:
        if scopes.get(insight.id, insight.scope) != insight.scope:
            insight = replace(insight, id="ins_" + digest(12, insight.scope, insight.id))
        if insight.id in scopes:
            continue
        tombstones = Tombstones.in_scope(fingerprinter, account.tombstones, insight.scope).after(insight.first_seen)
        refs = list({conversation_ref(insight.scope, source.conversation_id) for source in insight.sources})
        buried = await user.buried(refs, insight.scope)
        lost_source = any(at >= insight.first_seen for at in buried.values())
        if lost_source or tombstones.found_in(insight.text) or not dismissed.isdisjoint(insight.sources):
            deleted += 1
        else:
            missing.append(insight)
    return missing, deleted


def _with_free_ids(facts: Sequence[Fact], stored: Sequence[Fact]) -> list[Fact]:
    """A fact that is stored in one scope and imported into another becomes a second fact."""
    scopes = {fact.id: fact.scope for fact in stored}
    taken = [fact for fact in facts if scopes.get(fact.id, fact.scope) != fact.scope]
    ids = {fact.id: "fact_" + digest(12, fact.scope, fact.id) for fact in taken}
    return [
        replace(fact, id=ids.get(fact.id, fact.id), superseded_by=ids.get(fact.superseded_by or "", fact.superseded_by))
        for fact in facts
    ]


def _pieces(writes: Sequence[Sequence[Fact]]) -> Iterator[list[Fact]]:
    piece: list[Fact] = []
    for facts in writes:
        piece += facts
        if len(piece) >= MOST_RECORDS:
            yield piece
            piece = []
    if piece:
        yield piece
