"""The tools that a model is offered: conversation_search, recent_chats and memory_user_edits."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo
from typing import Any, Literal, TypeVar

import msgspec

from prompt_layers import limits
from prompt_layers.caller import Caller, Mode
from prompt_layers.chat import Lookup
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, Invalid, MemstrataError, NotFound, StoreUnavailable
from prompt_layers.facts.outdated import Outdated
from prompt_layers.language import keywords, privacy
from prompt_layers.language.words import shorten, storable
from prompt_layers.operations.conversations.search import find
from prompt_layers.operations.facts import listing
from prompt_layers.operations.tools import team_tools, tool_checks, tool_edits
from prompt_layers.operations.tools.excerpts import exchanges_of, most_that_fit, render_exchanges
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.open_turn import OpenTurn
from prompt_layers.prompt.recent_conversations import entry, permitted
from prompt_layers.prompt.templating import as_data
from prompt_layers.prompt.tool_definitions import EDITS, NAMES, RECENT, SEARCH
from prompt_layers.prompt.user_memory import switched_off
from prompt_layers.records import Account, Conversation, Fact, Snippet, Summary, Switches
from prompt_layers.search.service import SearchService
from prompt_layers.store.keys import conversation_ref
from prompt_layers.store.timeouts import chat_timeouts
from prompt_layers.store.user import Window
from prompt_layers.zones import zone_of

RESULT_TOKENS = 1_500
"""At most, and at most an eighth of the model's window."""

_ARGUMENT_CHARS = 20_000
_DEALT_WITH = "That request has been dealt with already, as memory_notice in the user's message says."
_Arguments = TypeVar("_Arguments")


def definitions(switches: Switches, mode: Mode) -> list[dict[str, Any]]:
    """In the form of Chat Completions. They are shared: do not change them."""
    if mode == "off":
        return []
    return [*([SEARCH, RECENT] if switches.chat_history else []), *([EDITS] if switches.saved_memory else [])]


@dataclass(frozen=True, slots=True)
class _Search:
    query: str
    max_results: int = 5
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True, slots=True)
class _Recent:
    n: int = 3
    sort_order: Literal["desc", "asc"] = "desc"
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True, slots=True)
class _Edit:
    command: Literal["view", "add", "replace", "remove"]
    text: str = ""
    id: str | None = None
    quote: str = ""
    team: str | None = None
    """Only MCP offers it."""


@dataclass(frozen=True, slots=True)
class _Chat:
    time: str
    title: str
    snippets: tuple[str, ...]
    summary: str


async def run_tool(recall: SearchService, caller: Caller, name: str, arguments: str, turn: OpenTurn | None) -> str:
    """A mistake is answered with a text that starts with "Error:". Raises `StoreUnavailable`.

    Without a `turn` there is no user's message, so a change needs no quote.
    """
    # Whatever key the chat came with, a model has no more rights than the user.
    call = _Call(recall, recall.context, replace(caller, authority="user"), turn)
    try:
        with chat_timeouts(turn is not None):
            if name == NAMES[0]:
                return await call.search(_parse(arguments, _Search))
            if name == NAMES[1]:
                return await call.recent(_parse(arguments, _Recent))
            if name == NAMES[2]:
                return await call.edit(_parse(arguments, _Edit))
        raise Invalid(f"There is no such tool. Use {', '.join(NAMES)}.")
    except StoreUnavailable:
        raise
    except MemstrataError as error:
        return f"Error: {as_data(error)}"


def _parse(arguments: str, kind: type[_Arguments]) -> _Arguments:
    """Lenient where models often slip: numbers in quotes, and null or "" for what is not given."""
    if len(arguments) > _ARGUMENT_CHARS:
        raise Invalid(f"The arguments have more than {_ARGUMENT_CHARS} characters.")
    try:
        given = msgspec.json.decode(storable(arguments).strip() or "{}", type=dict[str, Any])
        return msgspec.convert({key: each for key, each in given.items() if each not in (None, "")}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"Bad arguments: {shorten(str(error), 200)}") from None
    except (msgspec.DecodeError, RecursionError):
        raise Invalid("The arguments must be one JSON object.") from None


@dataclass(frozen=True, slots=True)
class _Call:
    recall: SearchService
    context: MemoryContext
    caller: Caller
    turn: OpenTurn | None

    @property
    def timezone(self) -> str | None:
        return self.turn.request.client.timezone if self.turn else None

    @property
    def tokens(self) -> int:
        return min(RESULT_TOKENS, self.turn.window // 8) if self.turn and self.turn.window else RESULT_TOKENS

    async def search(self, asked: _Search) -> str:
        count, zone = min(max(asked.max_results, 1), 10), zone_of(self.timezone)
        since, until = _moments(asked.since, asked.until, zone)
        current = self.turn.conversation_id if self.turn else None
        found = await find(
            self.recall,
            self.caller,
            asked.query,
            # A question and its answer are often both hits, and are shown as one.
            limit=2 * count,
            since=since,
            until=until,
            timezone=self.timezone,
            other_than=current,
            but_first=self.turn.turns_out_of_sight if self.turn else 0,
        )
        exchanges = exchanges_of(found, zone)[:count]
        text, lookups = await asyncio.to_thread(render_exchanges, self.context, "recall/search", exchanges, self.tokens)
        self._note(lookups)
        return text

    def _note(self, lookups: Sequence[Lookup]) -> None:
        if self.turn:
            self.turn.lookups.extend(lookups)

    async def recent(self, asked: _Recent) -> str:
        count, zone = min(max(asked.n, 1), 20), zone_of(self.timezone)
        since, until = _moments(asked.since, asked.until, zone)
        user, scopes = self.context.store.user(self.caller.owner), self.caller.scopes
        switches = (await user.account()).switches
        if not switches.chat_history:
            raise Forbidden("The user has switched chat history off.")
        current = conversation_ref(self.caller.scope, self.turn.conversation_id) if self.turn else None
        listed = await user.listed(scopes, count + 1, since=since, until=until, oldest_first=asked.sort_order == "asc")
        listed = [each for each in listed if each.ref != current][:count]
        # A conversation of a moment ago has no summary yet; its opening words stand in.
        for at, (turns, _) in enumerate(await user.windows([Window(each.ref, 0, 1) for each in listed])):
            if listed[at].summary is None and turns and turns[0].messages and turns[0].messages[0].role == "user":
                first = turns[0].messages[0]
                opening = Snippet(first.id, shorten(first.text, 200), first.created_at)
                listed[at] = replace(listed[at], summary=Summary(listed[at].title or "", (opening,)))
        seen = [fact for fact in await user.facts() if fact.scope in scopes]
        return await asyncio.to_thread(self._render_chats, listed, seen, switches, zone)

    def _render_chats(self, listed: list[Conversation], seen: list[Fact], switches: Switches, zone: tzinfo) -> str:
        def hidden(text: str) -> bool:
            return privacy.screen_passage(text, allow_sensitive=switches.allow_sensitive) != text

        outdated = Outdated(seen, self.context.clock())
        entries = [entry(permitted(each, switches), outdated, hidden) for each in listed]
        lookups = [Lookup("conversation", each.id) for each in entries]
        for depth in (5, 2, 1):
            chats = [
                _Chat(
                    f"{datetime.fromtimestamp(each.updated_at, zone):%Y-%m-%dT%H:%M}",
                    each.title,
                    each.snippets[:depth],
                    each.summary,
                )
                for each in entries
            ]
            whole = self.context.templates.render("recall/recent", chats=chats, more=0)
            if self.context.tokens.fits(whole, self.tokens):
                self._note(lookups)
                return whole
        return self._fitted("recall/recent", "chats", chats, lookups, self.tokens)

    def _fitted(self, template: str, name: str, items: list[Any], lookups: Sequence[Lookup], tokens: int) -> str:
        zone = zone_of(self.timezone)

        def render(count: int) -> str:
            return self.context.templates.render(template, zone=zone, more=len(items) - count, **{name: items[:count]})

        count = most_that_fit(self.context, render, len(items), tokens)
        self._note(lookups[:count])
        return render(count)

    async def edit(self, asked: _Edit) -> str:
        context, caller, turn = self.context, self.caller, self.turn
        account = await context.store.user(caller.owner).account()
        if not account.switches.saved_memory:
            raise Forbidden("The user has switched saved memory off.")
        active = (await listing.list_facts(context, caller, limit=limits.ACTIVE_FACTS)).items
        if asked.command == "view":
            return await self._view(asked, active, account)
        if turn and not (turn.records and turn.request.teaches):
            raise Forbidden("Nothing was changed: memory is read-only in this chat.")
        if asked.command != "remove" and not 0 < len(asked.text.strip()) <= limits.FACT_CHARS:
            raise Invalid(f"Nothing was changed: {asked.command} needs a text of 1 to {limits.FACT_CHARS} characters.")
        quote = asked.quote if turn else ""
        if asked.team is not None:
            if turn:
                raise Forbidden('Nothing was changed: the user must say "remember for the team" themselves.')
            notice = await team_tools.change(context, caller, asked.team, asked.command, asked.text, asked.id)
            return commands.tell(context, [notice])

        if asked.command == "add":
            if turn is not None and await asyncio.to_thread(tool_edits.was_obeyed, turn.said, quote):
                return _DEALT_WITH
            sensitive = turn is not None and await tool_checks.check_text(turn, account, asked.text, quote, active)
            notice = await tool_edits.add(context, caller, asked.text, quote, turn, sensitive=sensitive)
            return commands.tell(context, [notice])

        if turn and turn.offers_to_forget and asked.command == "remove":
            return _DEALT_WITH
        try:
            named = asked.text if asked.command == "remove" else None
            old = await asyncio.to_thread(tool_edits.pick, active, asked.id, named)
        except NotFound:
            # The rules came first. Told that nothing was changed, the model would say so to the user.
            if turn is not None and await asyncio.to_thread(tool_edits.was_obeyed, turn.said, quote, or_forget=True):
                return _DEALT_WITH
            raise
        if asked.command == "replace":
            sensitive = turn is not None and await tool_checks.check_text(turn, account, asked.text, quote, active, old)
            notice = await tool_edits.reword(context, caller, old, asked.text, quote, turn, sensitive=sensitive)
        else:
            if turn:
                await tool_checks.check_ending(turn, quote, old)
            notice = await tool_edits.remove(context, caller, old)
        return commands.tell(context, [notice])

    async def _view(self, asked: _Edit, active: Sequence[Fact], account: Account) -> str:
        """The teams' facts may take half of the room."""
        shared = ""
        if self.turn is None or self.turn.match.state.teams:
            zone = zone_of(self.timezone)
            shared = await team_tools.view(self.context, self.caller, asked.team, asked.text, zone, self.tokens // 2)
        if asked.team is not None:
            return shared or "The user has no such team, or it has no facts."
        tokens = self.tokens - self.context.tokens.count(shared) if shared else self.tokens
        own = await asyncio.to_thread(self._render_facts, active, account, asked.text, tokens)
        return f"{own}\n{shared}" if shared else own

    def _render_facts(self, active: Sequence[Fact], account: Account, about: str, tokens: int) -> str:
        usable = [fact for fact in active if not switched_off(fact, account)]
        wanted = keywords.content_terms(about[: limits.QUERY_CHARS])

        def order(fact: Fact) -> tuple[int, bool, float]:
            shared = len(wanted & keywords.content_terms(fact.text)) if wanted else 0
            return -shared, fact.source == "inferred", -fact.confirmed_at

        usable.sort(key=order)
        return self._fitted("recall/facts", "facts", usable, [Lookup("fact", fact.id) for fact in usable], tokens)


def _moments(since: str | None, until: str | None, zone: tzinfo) -> tuple[float | None, float | None]:
    """A day that is given without a time counts whole."""

    def moment(name: str, text: str | None, time_of_day: time) -> float | None:
        if text is None:
            return None
        try:
            if len(text := text.strip()) <= len("2025-03-31"):
                return datetime.combine(date.fromisoformat(text), time_of_day, zone).timestamp()
            given = datetime.fromisoformat(text)
            return given.replace(tzinfo=given.tzinfo or zone).timestamp()
        except (ValueError, OverflowError):
            raise Invalid(f"{name} must be an ISO date, such as 2025-03-31.") from None

    return moment("since", since, time.min), moment("until", until, time.max)
