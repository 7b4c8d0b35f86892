"""What a session or a link allows. Neither outlives the key that it was made with."""

from dataclasses import dataclass

from starlette.requests import Request

from prompt_layers.context import MemoryContext
from prompt_layers.operations.account import keys, web_sessions
from prompt_layers.records import KEY_PREFIX
from proxy.auth.identity import ADMIN, Access, Gate

LINK_KEY_ID = "link"


@dataclass(frozen=True, slots=True)
class Admitted:
    access: Access
    issuer: str | None
    expires_at: float | None = None


async def issuer_of(context: MemoryContext, secret: str) -> str:
    """For a key that has been checked, or for any bearer token in open mode."""
    await context.store.ready()
    is_stored = secret.startswith(KEY_PREFIX) and not keys.KeyChecker(context).is_admin(secret)
    return keys.hashed(secret) if is_stored else web_sessions.admin_issuer(context)


async def admit(context: MemoryContext, gate: Gate, token: str) -> Admitted | None:
    found = await web_sessions.find_session(context, token)
    if found is None:
        return None
    access = ADMIN
    if found.issuer not in (None, web_sessions.admin_issuer(context)):
        if not (key := await gate.keys.check(found.issuer or "")):
            return None
        access = Access.of(key)
    if found.owner:
        access = Access("user", LINK_KEY_ID, found.owner.app, found.owner.user, found.scope)
    return Admitted(access, found.issuer, found.expires_at)


def base_url_of(request: Request) -> str:
    """As the asker sees it, through whatever ends TLS in front of us. It is only ever told back to the asker."""
    headers = request.headers
    if headers.get("sec-fetch-site") == "same-origin" and (origin := headers.get("origin", "null")) != "null":
        return origin
    scheme = headers.get("x-forwarded-proto", request.scope["scheme"]).partition(",")[0].strip()
    host = headers.get("x-forwarded-host", headers.get("host", "")).partition(",")[0].strip()
    return f"{'https' if scheme == 'https' else 'http'}://{host}"
