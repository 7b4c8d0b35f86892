"""The commands that run the product and its background work."""

import contextlib
import sys
from typing import Annotated

import typer

from proxy import logs
from proxy.cli.options import App, caller_for, settings, with_context
from proxy.cli.output import count, progress, say
from proxy.cli.store_access import running_store


def serve(
    host: Annotated[
        str | None,
        typer.Option(help="The address to listen on. Any but loopback needs a key.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8400")] = None,
    processes: Annotated[int | None, typer.Option(help="How many proxy processes.", show_default="1")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the work to `memstrata worker`.")] = False,
) -> None:
    """Run the proxy and a worker. Redis is embedded unless a URL is set."""
    from proxy.server.listener import origin
    from proxy.server.supervisor import supervise

    config = settings({"host": host, "port": port, "processes": processes})
    logs.configure(config.log_level, "supervisor")
    address = origin(config.host, config.port)
    store = logs.without_password(config.redis_url) if config.redis_url else config.data_dir
    greeting = f"Memstrata is ready.\n  Base URL  {address}/v1\n  Web page  {address}/\n  Store     {store}"

    def greet() -> None:
        # The output may go to a file on a full disk, which is no reason to stop serving.
        with contextlib.suppress(OSError):
            say(greeting)

    supervise(config, worker=not no_worker, on_ready=greet)


def worker(
    burst: Annotated[bool, typer.Option("--burst", help="Do the work that is waiting, then stop.")] = False,
) -> None:
    """Run a worker on its own, with the nightly schedule. Any number may run."""
    from workers.runtime.worker import run

    config = settings()
    logs.configure(config.log_level, "worker")
    sys.excepthook = logs.log_crash
    with running_store(config) as connected:
        run(connected, burst=burst)


def insights(
    user: Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="Only this user.")] = None,
    app: App = "default",
    force: Annotated[bool, typer.Option("--force", help="Also for users whose insights are not due.")] = False,
) -> None:
    """Do the nightly run now. It makes the insights that are due, and applies retention."""
    from workers import control

    owner = None if user is None else caller_for(user, app).owner
    with progress("Users") as step:
        made = with_context(lambda context: control.run_insights(context, owner, force=force, progress=step))
    say(f"Made the insights of {count(made, 'user')}." + ("" if made or force else " None was due; see --force."))


def reindex() -> None:
    """Rebuild the search index of every conversation."""
    from workers import control

    with progress("Conversations") as step:
        done = with_context(lambda context: control.reindex(context, step))
    say(f"Indexed {count(done, 'conversation')}.")
