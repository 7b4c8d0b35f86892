"""Memory's part in a turn. Chat outlives memory: falling back to a bare request happens here and nowhere else."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from functools import cache
from types import TracebackType

from prompt_layers.caller import Caller, Mode
from prompt_layers.chat import Outcome, Prompt, ToolUse
from prompt_layers.errors import Forbidden, Invalid, MemstrataError
from prompt_layers.immutable import changed, immutable
from prompt_layers.meanwhile import meanwhile
from prompt_layers.operations.tools import memory_tools
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.turn.open_turn import OpenTurn, new_request_id, open_turn
from prompt_layers.records import USUAL_SWITCHES, Switches
from prompt_layers.routing import ECHO
from proxy import logs
from proxy.chat.incoming import Incoming
from proxy.services import Services
from proxy.wire.api import Relay, ToolCall, tool_name
from proxy.wire.codec import Json, dumps
from proxy.wire.headers import RawHeaders, memory_headers

log = logging.getLogger(__name__)


class _Attempt:
    """A block of memory work whose failure, of whatever kind, is logged and does not end the turn."""

    def __init__(self, consequence: str, *passing: type[Exception]) -> None:
        self._consequence, self._passing = consequence, passing
        self.failed = False

    def __enter__(self) -> "_Attempt":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        self.failed = isinstance(error, Exception) and not isinstance(error, self._passing)
        if self.failed:
            foreseen = isinstance(error, MemstrataError)
            level = logging.WARNING if foreseen else logging.ERROR
            log.log(level, "%s: %s", self._consequence, error, exc_info=None if foreseen else error)
        return self.failed


@immutable
class Toolset:
    definitions: Sequence[Json] = ()
    names: frozenset[str] = frozenset()
    text: str = ""


_NO_TOOLS = Toolset()


@cache
def _toolset(switches: Switches, mode: Mode) -> Toolset:
    found = memory_tools.definitions(switches, mode)
    return Toolset(found, frozenset(map(tool_name, found)), dumps(found).decode())


def _clear_ahead(turn: OpenTurn) -> None:
    with _Attempt("The turn's record could not be prepared"):
        turn.clear_ahead()


class TurnMemory:
    def __init__(self, services: Services, incoming: Incoming) -> None:
        self._services, self._incoming = services, incoming
        self._request_id = new_request_id()
        logs.request_id.set(self._request_id)
        self._turn: OpenTurn | None = None
        self._uses: list[ToolUse] = []
        self._uncounted: float | None = None
        """The seconds that were added before the upstream call, until the metrics have them."""
        self._recording: tuple[float, bool] | None = None
        """How long it took, and whether the turn was stored."""
        self.status: str = incoming.request.mode if incoming.caller else "off"
        self.prompt = Prompt(system=services.context.config.system_prompt)
        self.tools = _NO_TOOLS

    async def open(self) -> None:
        if self.status == "off" or not (caller := self._incoming.caller):
            return
        with _Attempt("The turn goes on without memory", Invalid, Forbidden) as attempt:
            await self._open(caller, preview=False)
        if attempt.failed:
            self.status = "degraded"

    async def open_for_preview(self) -> OpenTurn:
        assert self._incoming.caller
        return await self._open(self._incoming.caller, preview=True)

    def headers(self) -> RawHeaders:
        turn = self._turn
        known = turn.conversation_id if turn else self._incoming.request.conversation_id
        return memory_headers(self._request_id, known or f"conv_{secrets.token_hex(12)}", self.status)

    def count(self) -> None:
        """Gives the metrics what they still lack. For moments at which the client is not kept waiting by it."""
        metrics, tokens = self._services.metrics, self._services.context.tokens
        if (added := self._uncounted) is not None:
            self._uncounted = None
            metrics.turn(self.status, added, [(name, tokens.count(text)) for name, text in self.prompt.layers])
        if recording := self._recording:
            self._recording = None
            metrics.recorded(recording[0], stored=recording[1])

    def going_upstream(self) -> None:
        """Has the turn's record prepared as soon as this task waits, which is for the upstream."""
        self._uncounted = time.perf_counter() - self._incoming.began
        if self.status == "on" and self._turn:
            asyncio.get_running_loop().call_soon(_clear_ahead, self._turn)

    async def recall_inline(self) -> None:
        """In place of the tools."""
        self.tools = _NO_TOOLS
        turn, caller = self._turn, self._incoming.caller
        with _Attempt("The turn goes on without recall"):
            if turn and caller and (recalled := await inline_recall(self._services.recall, caller, turn)):
                self.prompt = await turn.reassemble(self._incoming.request, attachment=recalled)

    async def run_tool(self, call: ToolCall) -> str:
        assert self._incoming.caller
        began, result = time.perf_counter(), "Error: memory cannot be reached now. Answer without it."
        with _Attempt("A memory tool failed"):
            recall = self._services.recall
            result = await memory_tools.run_tool(recall, self._incoming.caller, call.name, call.arguments, self._turn)
        self._uses.append(ToolUse(call.name, call.arguments, result, (time.perf_counter() - began) * 1000))
        self._services.metrics.tool_call(call.name)
        return result

    async def record(self, relay: Relay, timings: tuple[tuple[str, float], ...]) -> None:
        turn = self._turn if self.status == "on" else None
        if turn:
            said = "" if self._incoming.route.model == ECHO else self._services.markers.assistant_words(relay.text())
            finished = relay.complete and not relay.calls_client
            outcome = Outcome(said, finished, tuple(self._uses), timings, *relay.prompt_tokens())
            began = time.perf_counter()
            meanwhile(self.count)
            with _Attempt("The turn was answered but not stored") as attempt:
                await turn.record(outcome)
            self._recording = time.perf_counter() - began, not attempt.failed
        if chain := self._incoming.chain:
            with _Attempt("The response's id was not stored"):
                await self._services.chains.extend(chain, self._incoming.call, relay, self.prompt, turn)

    async def close(self) -> None:
        """For when the client has its reply."""
        if self._turn:
            with _Attempt("The turn's debug record was not stored") as attempt:
                await self._turn.close()
            if attempt.failed:
                self._services.metrics.debug_record_lost()

    async def _open(self, caller: Caller, *, preview: bool) -> OpenTurn:
        services, incoming = self._services, self._incoming
        request, recall = incoming.request, incoming.recall if incoming.request.mode != "off" else "off"
        if recall == "tools" and services.upstreams.refuses_tools(incoming.route, incoming.call):
            recall = "inline"
        if recall == "tools":
            # The user's switches are not known before the read, so room is kept for all of the tools.
            every_tool = _toolset(USUAL_SWITCHES, request.mode)
            if incoming.call.takes_tools(every_tool.definitions):
                request = changed(request, tools_text=request.tools_text + every_tool.text)
            else:
                recall = "off"
        window = await services.upstreams.window_of(incoming.route)
        self._turn = turn = await open_turn(
            services.context, caller, request, window, preview=preview, request_id=self._request_id
        )
        self.prompt = turn.prompt
        if recall == "tools":
            self.tools = _toolset(turn.switches, request.mode)
        elif recall == "inline":
            await self.recall_inline()
        return turn
