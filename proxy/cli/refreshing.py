"""`memstrata refresh`."""

from typing import Annotated

import typer

from proxy.cli.options import App, Yes, caller_for, settings, with_context
from proxy.cli.output import count, progress, say


def refresh(
    user: Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="Only this user.")] = None,
    app: App = "default",
    reread: Annotated[bool, typer.Option("--reread", help="Have the worker model read past conversations.")] = False,
    yes: Yes = False,
) -> None:
    """Do the pending work now. With --reread, it first shows the tokens that this will cost."""
    from workers import control

    owner = None if user is None else caller_for(user, app).owner
    if reread:
        conversations, tokens = with_context(lambda context: control.reread_cost(context, owner))
        config = settings()
        say(f"{config.worker_model} will read {count(conversations, 'conversation')}: about {tokens:,} tokens.")
        if tokens > config.worker_daily_tokens:
            say(f"The daily cap is {config.worker_daily_tokens:,}, so the workers will finish on later days.")
        if tokens and not yes:
            typer.confirm("Go on?", abort=True, err=True)
    with progress("Users") as step:
        waiting = with_context(lambda context: control.run_refresh(context, owner, reread=reread, progress=step))
    say(
        f"Done, but for {count(waiting, 'conversation')} that the worker model will read later." if waiting else "Done."
    )
