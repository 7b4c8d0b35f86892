"""Memory's part in a turn. Chat outlives memory: falling back to a bare request happens here and nowhere else."""

import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from prompt_layers.caller import Caller, Mode
from prompt_layers.chat import Outcome, Prompt, ToolUse
from prompt_layers.errors import Forbidden, Invalid, MemstrataError
from prompt_layers.operations.tools import memory_tools
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.turn.open_turn import OpenTurn, new_request_id, open_turn, with_recall
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import USUAL_SWITCHES, Switches
from prompt_layers.routing import ECHO
from prompt_layers.store.step_downs import Step, StepDown, note_step_down
from proxy import logs
from proxy.chat import steps
from proxy.chat.incoming import Incoming
from proxy.services import Services
from proxy.upstream.quirks import Effect
from proxy.wire.api import Relay, ToolCall, tool_name
from proxy.wire.codec import Json, dumps
from proxy.wire.headers import RawHeaders, memory_headers

log = logging.getLogger(__name__)


@contextmanager
def _logging_failure(consequence: str, *passing: type[Exception]) -> Iterator[None]:
    """A failure in this block is logged and does not end the turn, unless it is one of `passing`."""
    try:
        yield
    except passing:
        raise
    except MemstrataError as error:
        log.warning("%s: %s", consequence, error)
    except Exception as error:
        log.exception("%s: %s", consequence, error)


@dataclass(frozen=True, slots=True)
class Toolset:
    definitions: Sequence[Json] = ()
    names: frozenset[str] = frozenset()
    text: str = ""


_NO_TOOLS = Toolset()


@cache
def _toolset(switches: Switches, mode: Mode) -> Toolset:
    found = memory_tools.definitions(switches, mode)
    return Toolset(found, frozenset(map(tool_name, found)), dumps(found).decode())


class TurnMemory:
    def __init__(self, services: Services, incoming: Incoming) -> None:
        self._services = services
        self._incoming = incoming
        self._request_id = new_request_id()
        logs.request_id.set(self._request_id)
        self._turn: OpenTurn | None = None
        self._uses: list[ToolUse] = []
        self._added_seconds = 0.0
        """The time that the proxy took before the upstream call."""
        self.status: str = incoming.request.mode if incoming.caller else "off"
        self.tools = _NO_TOOLS
        self._quirks: set[Effect] = set()
        self._kind = steps.kind_of(incoming)
        self._owner = incoming.caller.owner if incoming.caller else None
        self.step: Step = services.upstreams.steps.first_step(self._kind, self._owner)

    @property
    def prompt(self) -> Prompt:
        whole = self._turn.prompt if self._turn else Prompt(system=self._services.context.config.system_prompt)
        return steps.prompt_at(self.step, whole, self._incoming.call, self._quirks)

    async def open(self, *, preview: bool = False) -> None:
        if self.status != "off" or self._services.context.config.system_prompt:
            await self._learn_quirks()
        if self.status != "off" and (caller := self._incoming.caller):
            with _logging_failure("The turn goes on without memory", Invalid, Forbidden):
                await self._open(caller, preview=preview)
            if self._turn is None:
                self.status = "degraded"
        self._added_seconds = time.perf_counter() - self._incoming.began

    async def open_for_preview(self) -> OpenTurn:
        assert self._incoming.caller
        await self._learn_quirks()
        return await self._open(self._incoming.caller, preview=True)

    def headers(self) -> RawHeaders:
        turn = self._turn
        known = turn.conversation_id if turn else self._incoming.request.conversation_id
        return memory_headers(self._request_id, known or f"conv_{secrets.token_hex(12)}", self.status)

    def count(self) -> None:
        """Adds the turn to the metrics."""
        tokens = self._services.context.tokens
        layers = [(name, tokens.count(text)) for name, text in self.prompt.layers]
        self._services.metrics.turn(self.status, self._added_seconds, layers)

    async def step_down(self, step: Step) -> None:
        self.step = step
        if self.tools.names and not steps.allows_tools(step):
            await self._recall_inline()

    def note_accepted(self) -> None:
        """Only now is the client's own request known not to be the cause of the refusals."""
        if self.step == "own_request" and self.status != "off":
            self.status = "degraded"

    async def remember_step(self, refusal_status: int | None) -> None:
        """For a turn that was answered in full. `refusal_status` is that of the last refusal on the way."""
        incoming = self._incoming
        context = self._services.context
        refused = refusal_status is not None
        self._services.upstreams.steps.note_success(self._kind, self._owner, self.step, after_refusal=refused)
        if refusal_status is not None:
            features = steps.features_of(incoming.call)
            step_down = StepDown(incoming.call.model, self.step, refusal_status, incoming.call.path, features)
            with _logging_failure("A step down was not put on record"):
                await note_step_down(context.store, step_down, context.clock())

    async def _learn_quirks(self) -> None:
        incoming = self._incoming
        self._quirks = await self._services.upstreams.quirks(incoming.route, incoming.wire_format, incoming.call)

    async def _recall_inline(self) -> None:
        """Takes the memory tools away, and attaches what a search finds to the latest message instead."""
        self.tools = _NO_TOOLS
        turn = self._turn
        if turn:
            turn.lookups.clear()  # The tools' results go with the tools.
        with _logging_failure("The turn goes on without recall"):
            if turn and (recalled := await inline_recall(self._services.recall, turn.given.caller, turn)):
                self._turn = await with_recall(turn, self._incoming.request, recalled)

    async def run_tool(self, call: ToolCall) -> str:
        assert self._incoming.caller
        began = time.perf_counter()
        result = "Error: memory cannot be reached now. Answer without it."
        with _logging_failure("A memory tool failed"):
            recall = self._services.recall
            result = await memory_tools.run_tool(recall, self._incoming.caller, call.name, call.arguments, self._turn)
        self._uses.append(ToolUse(call.name, call.arguments, result, (time.perf_counter() - began) * 1000))
        self._services.metrics.tool_call(call.name)
        return result

    async def record(self, relay: Relay, timings: tuple[tuple[str, float], ...]) -> None:
        turn = replace(self._turn, prompt=self.prompt) if self._turn and self._turn.records else None
        if turn:
            said = "" if self._incoming.route.model == ECHO else self._services.markers.assistant_words(relay.text())
            finished = relay.complete and not relay.calls_client
            outcome = Outcome(
                said,
                finished,
                tuple(self._uses),
                timings,
                *relay.prompt_tokens(),
                memory_tools=self.tools.names,
                client_tool_chars=len(self._incoming.request.tools_text),
            )
            began = time.perf_counter()
            stored = False
            with _logging_failure("The turn was answered but not stored"):
                turn = await store_turn(turn, outcome)
                stored = True
            self._services.metrics.recorded(time.perf_counter() - began, stored=stored)
        if chain := self._incoming.chain:
            with _logging_failure("The response's id was not stored"):
                await self._services.chains.extend(chain, self._incoming.call, relay, self.prompt, turn)
        with _logging_failure("The ids in the reply were not stored"):
            await self._services.owned_ids.note_reply(self._incoming.identity, relay.upstream_ids())

    async def _open(self, caller: Caller, *, preview: bool) -> OpenTurn:
        services = self._services
        incoming = self._incoming
        request = incoming.request
        recall = "off" if request.mode == "off" else incoming.recall
        if recall == "tools" and ("no_tools" in self._quirks or not steps.allows_tools(self.step)):
            recall = "inline"
        if recall == "tools":
            # The user's switches are not known before the read, so room is kept for all of the tools.
            every_tool = _toolset(USUAL_SWITCHES, request.mode)
            if incoming.call.takes_tools(every_tool.definitions):
                request = replace(request, tools_text=request.tools_text + every_tool.text)
            else:
                recall = "off"
        window = await services.upstreams.window_of(incoming.route)
        self._turn = await open_turn(
            services.context,
            caller,
            request,
            window,
            preview=preview,
            request_id=self._request_id,
            search=services.recall,
            recalls=incoming.recall != "off",
        )
        if recall == "tools":
            self.tools = _toolset(self._turn.switches, request.mode)
        elif recall == "inline":
            await self._recall_inline()
        return self._turn
