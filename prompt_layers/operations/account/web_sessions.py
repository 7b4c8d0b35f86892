"""Sessions of the web page, and links that open it for one user."""

import hmac
import re
import secrets

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, Invalid
from prompt_layers.operations.account.keys import hashed
from prompt_layers.store import web_sessions
from prompt_layers.store.keys import uid_of
from prompt_layers.store.web_sessions import WebSession

SESSION_SECONDS = 12 * 3600
LINK = re.compile(r"msl-(?P<uid>[0-9a-f]{32})[A-Za-z0-9_-]{32}")


def admin_issuer(context: MemoryContext) -> str:
    """Changes with the admin key. It is keyed, as an admin key may be short enough to guess from a plain hash."""
    key = context.config.api_key.get_secret_value() if context.config.api_key else ""
    return "admin:" + hmac.new(context.store.secret.encode(), hashed(key).encode(), "sha256").hexdigest()


async def open_session(context: MemoryContext, issuer: str) -> str:
    token, now = secrets.token_urlsafe(32), context.clock()
    await web_sessions.put_session(context.store, hashed(token), WebSession(now + SESSION_SECONDS, issuer), now)
    return token


async def close_session(context: MemoryContext, token: str) -> None:
    await web_sessions.remove_session(context.store, hashed(token))


async def make_link(context: MemoryContext, caller: Caller, hours: float, issuer: str | None) -> tuple[str, float]:
    """A token that acts as the caller's user, in the caller's scope alone if there is one; and when it ends."""
    if not caller.trusted:
        raise Forbidden("Only the admin's or an app's key may make a link.")
    if not 0 < hours <= limits.LINK_HOURS:
        raise Invalid(f"A link may work for more than 0 and at most {limits.LINK_HOURS} hours.")
    uid, now = uid_of(caller.owner), context.clock()
    token = f"msl-{uid}{secrets.token_urlsafe(24)}"
    link = WebSession(now + hours * 3600, issuer, caller.owner, caller.scope)
    await web_sessions.put_link(context.store, uid, hashed(token), link, now)
    return token, link.expires_at


def link_url(base_url: str, token: str) -> str:
    """A browser does not send what follows the `#`, so the token reaches no access log."""
    return f"{base_url.rstrip('/')}/sign-in#{token}"


async def own_links(context: MemoryContext, caller: Caller) -> dict[bytes, WebSession]:
    """The user's links that have not expired, by hash. A key that is bound to a scope has those of its scope."""
    links = await web_sessions.get_links(context.store, uid_of(caller.owner))
    return {
        name: link
        for name, link in links.items()
        if link.expires_at > context.clock() and (not caller.confined or link.scope == caller.scope)
    }


async def revoke_links(context: MemoryContext, caller: Caller) -> int:
    links = await own_links(context, caller)
    await web_sessions.remove_links(context.store, uid_of(caller.owner), links)
    return len(links)


async def find_session(context: MemoryContext, token: str) -> WebSession | None:
    """Whether its issuer still stands is for the caller to check."""
    if link := LINK.fullmatch(token):
        found = await web_sessions.get_link(context.store, link["uid"], hashed(token))
    else:
        found = await web_sessions.get_session(context.store, hashed(token))
    return found if found and found.expires_at > context.clock() else None
