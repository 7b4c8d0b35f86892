"""All users share the upstream's account, so a request may name only those of its ids that are the user's own."""

from collections import OrderedDict
from collections.abc import Iterable

from prompt_layers.context import MemoryContext
from prompt_layers.errors import NotFound, StoreUnavailable
from prompt_layers.store.keys import digest
from prompt_layers.store.upstream_ids import add_granted_id, add_reply_ids, owned_among
from prompt_layers.store.user import UserStore
from proxy.auth.identity import Identity
from proxy.response_chains import owner_and_scope
from proxy.wire import references
from proxy.wire.codec import Json, as_object, as_text

_MOST_RECENT = 50_000
_MOST_LOOKED_UP = 20_000


def is_admin(identity: Identity) -> bool:
    return identity.caller is not None and identity.caller.authority == "admin"


class OwnedIds:
    def __init__(self, context: MemoryContext) -> None:
        self._context = context
        self._shared = set(context.config.shared_ids.replace(",", " ").split())
        self._recent: OrderedDict[str, None] = OrderedDict()
        """The hashes that this process has noted, oldest first. They count while Redis is down or refuses writes."""

    async def checked(self, identity: Identity, body: Json) -> Json:
        """The body without the ids that are not the user's. Raises `NotFound` if it cannot do without one."""
        if is_admin(identity):
            return body
        required = references.required_ids(body) - self._shared
        named = required | references.optional_ids(body)
        hashes = {name: _hash(identity, name) for name in named}
        unknown = {name for name in named if hashes[name] not in self._recent}
        if not unknown:
            return body
        try:
            owned = await owned_among(self._user(identity), [hashes[name] for name in unknown][:_MOST_LOOKED_UP])
        except StoreUnavailable:
            if unknown & required:
                raise
            owned = set()
        unknown = {name for name in unknown if hashes[name] not in owned}
        if refused := unknown & required:
            raise NotFound(f"This user has no file, conversation or item with the id {min(refused)[:100]!r}.")
        return references.without_ids(body, unknown) if unknown else body

    async def note_reply(self, identity: Identity, names: Iterable[str]) -> None:
        """Takes the ids in one of the user's replies."""
        if is_admin(identity):
            return
        hashes = [_hash(identity, name) for name in names]
        self._recent.update(dict.fromkeys(hashes))
        while len(self._recent) > _MOST_RECENT:
            self._recent.popitem(last=False)
        if hashes:
            await add_reply_ids(self._user(identity), hashes, self._context.clock())

    async def grant(self, identity: Identity, created: Json) -> None:
        """Takes the upstream's answer to the admin, who has made a file or a conversation for this user."""
        if name := as_text(as_object(created.get("file")).get("id") or created.get("id")):
            await add_granted_id(self._user(identity), _hash(identity, name))

    def _user(self, identity: Identity) -> UserStore:
        owner, _ = owner_and_scope(identity)
        return self._context.store.user(owner)


def _hash(identity: Identity, name: str) -> str:
    owner, scope = owner_and_scope(identity)
    return digest(24, owner.app, owner.user, scope, name)
