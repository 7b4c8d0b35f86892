"""`previous_response_id`: whose a response is, which conversation it continues, and what came before it.

The store keeps ids alone. Where the upstream keeps no responses, a chain's items stay for a while in this process;
without them the history is made again from the stored conversation, which has the text but no tool output.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.chat import Prompt
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound, StoreUnavailable
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.records import Owner
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.responses import Link, get_link, put_link, remove_link
from prompt_layers.store.timeouts import chat_timeouts
from proxy.auth.identity import Identity
from proxy.wire.api import Call, Relay
from proxy.wire.codec import Json, as_text, dumps, loads
from proxy.wire.references import conversation_of
from proxy.wire.responses.relay import ResponsesRelay
from proxy.wire.responses.request import Responses, input_items

_RECENT_BYTES = 64 * 2**20
_LINK_BYTES = 4_000
_HISTORY_SECONDS = 3_600


class UnknownResponse(NotFound):
    code = "previous_response_not_found"


@dataclass(frozen=True, slots=True)
class Chain:
    """One request's place among a user's responses."""

    identity: Identity
    body: Json
    """The request's body, with the upstream's own id of the previous response, or else with the history."""
    previous_id: str | None = None
    conversation_id: str | None = None
    position: int = 0
    resumes_at: int | None = None
    generation: str | None = None


@dataclass(frozen=True, slots=True)
class _Recent:
    link: Link
    at: float
    history: bytes = b""
    generation: str | None = None
    stored: bool = False


class Chains:
    def __init__(self, context: MemoryContext, seconds: float = _HISTORY_SECONDS) -> None:
        self._context = context
        self._seconds = seconds
        self._recent: OrderedDict[tuple[Owner, str], _Recent] = OrderedDict()
        """Oldest first."""
        self._bytes = 0
        self._next_trim: asyncio.TimerHandle | None = None
        context.store.on_new_generation.append(self._forget)

    async def resume(self, identity: Identity, body: Json, *, bridged: bool) -> Chain:
        if (previous_id := body.get("previous_response_id")) is None:
            theirs = conversation_of(body)
            return Chain(identity, body, conversation_id=theirs if _is_id(theirs) else None)
        link = await self.find(identity, previous_id)
        chain = Chain(identity, body, previous_id, link.conversation_id, link.position)
        if link.upstream_id and not bridged:
            body = body | {"previous_response_id": link.upstream_id}
            if link.unanswered:
                skipped = {"type": "function_call_output", "output": "Not run. Call it again if it is still needed."}
                body["input"] = [*(skipped | {"call_id": each} for each in link.unanswered), *input_items(body)]
            return replace(chain, body=body, resumes_at=link.position)
        generation = await self._generation(identity)
        history = await self._history(identity, previous_id, link, generation)
        body = {name: value for name, value in body.items() if name != "previous_response_id"}
        return replace(chain, body=body | {"input": history + input_items(chain.body)}, generation=generation)

    async def find(self, identity: Identity, response_id: object) -> Link:
        """Raises NotFound for an id that is not this user's in this scope."""
        if not isinstance(response_id, str) or not _is_id(response_id):
            raise Invalid(f"A response's id must be a string of 1 to {limits.ID_CHARS} printable characters.")
        owner, scope = owner_and_scope(identity)
        recent = self._recent.get((owner, response_id))
        try:
            link = await get_link(self._context.store.user(owner), response_id)
        except StoreUnavailable:
            if recent:
                link = recent.link
            elif identity.caller and identity.caller.authority == "admin":
                link = Link(response_id, scope, "")  # whosever it is, the admin may act as them
            else:
                raise
        if not link and recent and not recent.stored:
            link = recent.link
        if not link or link.scope != scope:
            raise UnknownResponse(f"No response with id {response_id!r} was found.")
        return link

    async def extend(self, chain: Chain, call: Call, relay: Relay, prompt: Prompt, turn: OpenTurn | None) -> None:
        """`turn` is None if nothing of it was stored."""
        assert isinstance(call, Responses) and isinstance(relay, ResponsesRelay)
        if not _is_id(relay.client_id):
            return
        owner, scope = owner_and_scope(chain.identity)
        upstream_stored = relay.response.get("store") is not False
        link = Link(
            upstream_id=as_text(relay.response.get("id")) or relay.client_id if upstream_stored else None,
            scope=scope,
            model=call.model,
            conversation_id=turn.conversation_id if turn else chain.conversation_id,
            position=turn.position if turn else chain.position,
            own_instructions=call.own_instructions(prompt),
            hidden_tools=tuple(relay.hidden),
            unanswered=tuple(each.id for each in relay.hidden_calls()),
            open_calls=tuple((as_text(each.get("call_id")), as_text(each.get("name"))) for each in relay.open_calls()),
        )
        recent = _Recent(link, self._context.clock())
        if not upstream_stored and call.body.get("store") is not False:
            generation = await self._generation(chain.identity) if chain.generation is None else chain.generation
            recent = replace(
                recent, history=dumps(input_items(call.body) + relay.visible_output()), generation=generation
            )
        self._keep(owner, relay.client_id, recent)
        await put_link(self._context.store.user(owner), relay.client_id, link, recent.at)
        self._keep(owner, relay.client_id, replace(recent, stored=True))

    async def remove(self, identity: Identity, response_id: str) -> None:
        owner, _ = owner_and_scope(identity)
        self._drop((owner, response_id))
        await remove_link(self._context.store.user(owner), response_id)

    async def _generation(self, identity: Identity) -> str | None:
        with suppress(StoreUnavailable), chat_timeouts():
            return (await self._context.store.user(owner_and_scope(identity)[0]).account()).generation
        return None

    async def _history(self, identity: Identity, response_id: str, link: Link, generation: str | None) -> list[Json]:
        owner, scope = owner_and_scope(identity)
        recent = self._recent.get((owner, response_id))
        if recent and recent.history and self._context.clock() - recent.at < self._seconds:
            # After a deletion only the stored conversation is known to be rid of the thing.
            untouched = generation is None or generation == (recent.generation or "")
            if untouched or not link.conversation_id:
                return list(loads(recent.history))
        turns = []
        if link.conversation_id:
            ref = conversation_ref(scope, link.conversation_id)
            with chat_timeouts():
                turns = await self._context.store.user(owner).turns(ref, 0, link.position)
        if not turns:
            raise UnknownResponse(f"The history of response {response_id!r} is no longer held. Send it as `input`.")
        said = [{"role": message.role, "content": message.text} for turn in turns for message in turn.messages]
        calls = [
            {"type": "function_call", "call_id": id_, "name": name, "arguments": "{}"} for id_, name in link.open_calls
        ]
        return [*said, *calls]

    def _keep(self, owner: Owner, response_id: str, recent: _Recent) -> None:
        self._drop((owner, response_id))
        self._recent[owner, response_id] = recent
        self._bytes += _LINK_BYTES + len(recent.history)
        self._trim()

    def _trim(self) -> None:
        """Drops what is too old or too much, and runs again when the oldest that is left expires."""
        if self._next_trim:
            self._next_trim.cancel()
        while self._recent:
            key, oldest = next(iter(self._recent.items()))
            left = oldest.at + self._seconds - self._context.clock()
            if self._bytes <= _RECENT_BYTES and left > 0:
                self._next_trim = asyncio.get_running_loop().call_later(left, self._trim)
                return
            self._drop(key)

    def _forget(self, owner: Owner) -> None:
        """Drops a user's histories on a deletion, since Redis may be down at their next use. Unstored chains stay."""
        for key, recent in list(self._recent.items()):
            if key[0] == owner and recent.link.conversation_id:
                self._bytes -= len(recent.history)
                self._recent[key] = replace(recent, history=b"")

    def _drop(self, key: tuple[Owner, str]) -> None:
        if dropped := self._recent.pop(key, None):
            self._bytes -= _LINK_BYTES + len(dropped.history)


def owner_and_scope(identity: Identity) -> tuple[Owner, str]:
    """An app's requests that name no user share the empty name, which no user can have."""
    return (identity.caller.owner, identity.caller.scope) if identity.caller else (Owner(identity.app, ""), "")


def _is_id(text: str) -> bool:
    return 0 < len(text) <= limits.ID_CHARS and text.isprintable()
