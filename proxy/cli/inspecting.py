"""`memstrata search` and `memstrata prompt`."""

import asyncio
import contextlib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proxy.cli.options import App, Json, Scope, User, caller_for, read_time, settings, with_context
from proxy.cli.output import count, note, print_json, print_list, say, table
from proxy.cli.store_access import running_store

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext
    from prompt_layers.operations.turn.inspecting import Explanation
    from prompt_layers.search.service import SearchService

_EXCERPT_CHARS = 300


def search(
    query: Annotated[str, typer.Argument(help="Words, or a question.")],
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    limit: Annotated[int, typer.Option(metavar="N", help="How many hits at most.")] = 10,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A date or time in ISO 8601.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="A date includes its whole day.")] = None,
    as_json: Json = False,
) -> None:
    """Search a user's past conversations, best hit first."""
    from prompt_layers.operations.conversations.search import search as find
    from prompt_layers.search.service import SearchService
    from proxy import views

    caller = caller_for(user, app, scope)
    start, end = read_time("--since", since), read_time("--until", until, whole_day=True)

    async def run(context: "MemoryContext") -> list[views.Hit]:
        recall = SearchService(context)
        _load_embedder(recall)
        await recall.start()
        try:
            return [views.Hit.of(hit) for hit in await find(recall, caller, query, limit=limit, since=start, until=end)]
        finally:
            await recall.close()

    def row(hit: views.Hit) -> tuple[str, ...]:
        text = hit.text if len(hit.text) <= _EXCERPT_CHARS else f"{hit.text[:_EXCERPT_CHARS]}…"
        text = f"(outdated) {text}" if hit.outdated else text
        return f"{hit.created_at:%Y-%m-%d}", hit.title or hit.conversation_id, hit.role or hit.type, text

    hits = with_context(run)
    if as_json:
        print_list(hit.model_dump(mode="json") for hit in hits)
    else:
        table(("Date", "Conversation", "From", "Text"), map(row, hits), empty="Nothing was found.")


def prompt(
    message: Annotated[str, typer.Argument(help="The first message of a new conversation.")] = "Hello",
    user: User = "default",
    app: App = "default",
    scope: Scope = "",
    model: Annotated[str, typer.Option(metavar="NAME", help="Its window sets the budgets.")] = "memstrata-echo",
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="The client's own instructions.")] = None,
    as_json: Json = False,
) -> None:
    """Show what a model would be sent, layer by layer. Nothing is sent or stored."""
    from proxy import services, views
    from proxy.chat import turn

    caller, config = caller_for(user, app, scope), settings()
    messages = [{"role": "system", "content": system}] if system else []
    body: dict[str, Any] = {"model": model, "messages": [*messages, {"role": "user", "content": message}]}

    async def run() -> tuple[dict[str, Any], "Explanation"]:
        # Only inline recall needs the embedder, whose loading would hold up the command's end.
        without_search = config.model_copy(update={"embedder": "none", "milvus_uri": None})
        needed = config if config.recall == "inline" else without_search
        async with contextlib.AsyncExitStack() as stack:
            parts = await stack.enter_async_context(services.running(stack.enter_context(running_store(needed))))
            await parts.context.store.ready()
            _load_embedder(parts.recall)
            return await turn.preview(parts, caller, {}, body)

    request, explanation = asyncio.run(run())
    if as_json:
        print_json({"request": request, **views.Explanation.of(explanation).model_dump(mode="json")})
        return
    for layer in explanation.layers:
        if layer.text:
            say(f"--- {layer.name} ({count(layer.tokens, 'token')})\n{layer.text.strip()}\n")
    for each in explanation.left_out:
        say(f"Left out: {each.id} ({each.reason})")
    window = f" of a window of {explanation.window:,}" if explanation.window else ""
    tools = explanation.tools.total
    if tools:
        say(f"The memory tools take {count(tools, 'token')}.")
    say(f"In all {count(sum(layer.tokens for layer in explanation.layers) + tools, 'token')}{window}.")


def _load_embedder(recall: "SearchService") -> None:
    """A proxy goes by keywords until its embedder has loaded; a command would be over by then."""
    from prompt_layers.errors import EmbedderUnavailable

    try:
        if recall.embedder:
            recall.embedder.load()
    except EmbedderUnavailable as error:
        note(f"Searching by keywords alone. {error}")
