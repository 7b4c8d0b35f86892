"""Why a list is empty, if a switch or another scope is the reason. `why_empty.html` says it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prompt_layers.operations.account.users import list_scopes
from proxy.routes.web.visit import Visit

Listed = Literal["facts", "guesses", "conversations", "insights"]

_SWITCHES: dict[Listed, tuple[str, ...]] = {
    "facts": ("saved_memory", "infer"),
    "guesses": ("saved_memory", "infer"),
    "conversations": ("chat_history",),
    "insights": ("chat_history", "infer"),
}


@dataclass(frozen=True, slots=True)
class WhyEmpty:
    listed: Listed
    switches_off: Sequence[str]
    other_scopes: Sequence[str]
    """Those that hold some. A visitor who is bound to a scope learns nothing of the others."""


async def why_empty(visit: Visit, listed: Listed) -> WhyEmpty:
    switches = (await visit.context.store.user(visit.caller.owner).account()).switches
    switches_off = [name for name in _SWITCHES[listed] if not getattr(switches, name)]
    scopes = set() if visit.caller.confined else await _scopes_with(visit, listed)
    return WhyEmpty(listed, switches_off, sorted(scopes.difference(visit.caller.scopes)))


async def other_scopes(visit: Visit) -> list[str]:
    """Those that hold anything, and that this page does not see."""
    scopes = [] if visit.caller.confined else await list_scopes(visit.context, visit.caller)
    return [scope for scope in scopes if scope not in visit.caller.scopes]


async def _scopes_with(visit: Visit, listed: Listed) -> set[str]:
    user = visit.context.store.user(visit.caller.owner)
    match listed:
        case "facts":
            return {fact.scope for fact in await user.facts()}
        case "guesses":
            active = [fact for fact in await user.facts() if fact.status(visit.context.clock()) == "active"]
            return {fact.scope for fact in active if fact.source == "inferred"}
        case "conversations":
            return {conversation.scope for conversation in await user.all_conversations()}
        case "insights":
            return {insight.scope for insight in await user.insights()}
