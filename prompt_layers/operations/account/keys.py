"""Access keys. Only a key's hash is stored."""

import hmac
import secrets
import time
from collections.abc import Callable
from hashlib import sha256

from prompt_layers.caller import DEFAULT_APP, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound, StoreUnavailable
from prompt_layers.records import KEY_PREFIX, AccessKey

_FRESH_SECONDS = 5
_OUTAGE_SECONDS = 15 * 60


def hashed(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


async def create_key(
    context: MemoryContext, *, user: str | None, app: str | None, scope: str | None
) -> tuple[str, AccessKey]:
    """Returns the secret, which cannot be had again. From now on the store has no open mode."""
    if user is None and app is None:
        raise Invalid("A key needs a user or an app.")
    for what, value in (("user", user), ("app", app), ("scope", scope)):
        if value is not None:
            check_id(what, value)
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    key = AccessKey(f"key_{hashed(secret)[:12]}", app or DEFAULT_APP, user, scope or "", context.clock())
    await context.store.put_key(hashed(secret), key)
    return secret, key


async def list_keys(context: MemoryContext) -> list[AccessKey]:
    return sorted((await context.store.all_keys()).values(), key=lambda key: key.created_at)


async def revoke_key(context: MemoryContext, id_or_secret: str) -> AccessKey:
    for name, key in (await context.store.all_keys()).items():
        if id_or_secret == key.id or hashed(id_or_secret) == name:
            await context.store.remove_key(name)
            return key
    raise NotFound("There is no such key.")


class KeyChecker:
    def __init__(self, context: MemoryContext, clock: Callable[[], float] = time.monotonic) -> None:
        self._context, self._clock = context, clock
        self._checked: dict[str, tuple[AccessKey, float]] = {}

    def is_admin(self, secret: str) -> bool:
        admin = self._context.config.api_key
        return admin is not None and hmac.compare_digest(hashed(secret), hashed(admin.get_secret_value()))

    async def check(self, name: str) -> AccessKey | None:
        """`name` is the key's hash. Raises `StoreUnavailable` if it cannot be checked, and was not lately."""
        key, checked_at = self._checked.get(name, (None, 0))
        if key and self._clock() - checked_at < _FRESH_SECONDS:
            return key
        try:
            found = await self._context.store.key(name)
        except StoreUnavailable:
            if key and self._clock() - checked_at < _OUTAGE_SECONDS:
                return key
            raise
        if found:
            self._checked[name] = (found, self._clock())
        else:
            self._checked.pop(name, None)
        return found
