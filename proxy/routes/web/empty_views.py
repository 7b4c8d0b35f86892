"""Why a list is empty, if a switch or another scope is the reason. `why_empty.html` says it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxy.routes.web.visit import Visit

Listed = Literal["facts", "conversations", "insights"]

_SWITCHES: dict[Listed, tuple[str, ...]] = {
    "facts": ("saved_memory", "infer"),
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


async def _scopes_with(visit: Visit, listed: Listed) -> set[str]:
    user = visit.context.store.user(visit.caller.owner)
    match listed:
        case "facts":
            return {fact.scope for fact in await user.facts()}
        case "conversations":
            return {conversation.scope for conversation in await user.all_conversations()}
        case "insights":
            return {insight.scope for insight in await user.insights()}
