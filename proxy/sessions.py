"""What a session or a link allows. Neither outlives the key that it was made with."""

from dataclasses import dataclass

from starlette.requests import Request

from prompt_layers.operations import keys, passes
from prompt_layers.operations.core import Core
from prompt_layers.records import KEY_PREFIX
from proxy.identity import ADMIN, Access
from proxy.services import Services

LINK_KEY_ID = "link"


@dataclass(frozen=True, slots=True)
class Admitted:
    access: Access
    issuer: str | None
    expires_at: float | None = None


async def issuer_of(core: Core, secret: str) -> str:
    """For a key that has been checked, or for any bearer token in open mode."""
    await core.store.ready()
    is_stored = secret.startswith(KEY_PREFIX) and not keys.KeyChecker(core).is_admin(secret)
    return keys.hashed(secret) if is_stored else passes.admin_issuer(core)


async def admit(services: Services, token: str) -> Admitted | None:
    found = await passes.find_pass(services.core, token)
    if found is None:
        return None
    access = ADMIN
    if found.issuer not in (None, passes.admin_issuer(services.core)):
        if not (key := await services.gate.keys.check(found.issuer or "")):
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
