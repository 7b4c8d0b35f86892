"""`memstrata users link`."""

from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers.errors import Invalid
from proxy.cli.options import App, Json, Scope, User, caller_for, with_context
from proxy.cli.output import note, print_json, say

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext


def link(
    user: User,
    app: App = "default",
    scope: Scope = "",
    hours: Annotated[float, typer.Option(metavar="N", help="How long it works.")] = 24,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Where the user reaches the proxy, if not here.")
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End all of the user's links instead.")] = False,
    as_json: Json = False,
) -> None:
    """Print a link that opens the web page as one user."""
    if url and not url.startswith(("http://", "https://")):
        raise Invalid("--url must start with http:// or https://.")
    from prompt_layers.operations.account import web_sessions
    from prompt_layers.operations.teams.departures import has_place
    from proxy import views

    caller = caller_for(user, app, scope)
    if revoke:
        revoked = with_context(lambda context: web_sessions.revoke_links(context, caller))
        if as_json:
            print_json(views.Revoked(revoked=revoked).model_dump())
        else:
            say(f"Links revoked: {revoked}.")
        return

    async def make(context: "MemoryContext") -> views.Link:
        token, expires_at = await web_sessions.make_link(context, caller, hours, issuer=None)
        account = await context.store.user(caller.owner).account()
        if account.created_at is None and not await has_place(context, caller.owner):
            note(f"Nothing is stored for user {user!r} of app {app!r}, so the link opens an empty profile.")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(context.config.host, context.config.host)
        here = f"http://{f'[{host}]' if ':' in host else host}:{context.config.port}"
        return views.Link(url=web_sessions.link_url(url or here, token), expires_at=views.moment(expires_at))

    made = with_context(make)
    if as_json:
        print_json(made.model_dump(mode="json"))
    else:
        say(made.url)
        note(f"Whoever has it acts as this user until {made.expires_at:%Y-%m-%d %H:%M} UTC.")
