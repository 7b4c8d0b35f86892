"""The nightly run as the store and the workers grow: `python -m benchmarks.nightly`.

Each row has a store of its own. Its users are copies of one, and those who are due have 15 conversations and no
insights. Real workers are started with `--burst`, without an embedder, and the clock runs until the last has stopped.
"""

import argparse
import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rig.copies import copy_user
from benchmarks.rig.talk import REPLY, Talk
from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.records import Owner
from proxy.server.embedded.lease import lease
from workers.job_context import JobContext
from workers.jobs import insights
from workers.jobs.catch_up import catch_up
from workers.runtime.schedule import follow_models


async def fill(config: Config, users: int, due: int) -> None:
    talk = Talk()
    async with contextlib.aclosing(JobContext.around(context := await MemoryContext.connect(config))) as job_context:
        await follow_models(job_context)  # Or the workers would take the store for an older release's, and read it all.
        for name, conversations in (("due", 15), ("idle", 1)):
            caller = Caller(Owner("default", name))
            for topic in range(conversations):
                said = [PostedMessage("user", talk.message(topic=topic)), PostedMessage("assistant", REPLY)] * 3
                await put_conversation(context, caller, Posted(said, created_at=time.time() - (topic + 1) * 86_400))
            while await catch_up(job_context, context.store.user(caller.owner), ("digest",)):
                pass
        await insights.remake(job_context, context.store.user(caller.owner), hurried=True)
        await copy_user(context, "idle", [f"idle{number}" for number in range(1, users - due)])
        await copy_user(context, "due", names := [f"due{number}" for number in range(1, due)])
        for name in names:
            user = context.store.user(Owner("default", name))
            change = user.change(await user.account())
            change.insights_outdated()
            await change.commit()
    await context.close()


async def with_insights(config: Config, due: int) -> int:
    context = await MemoryContext.connect(config)
    names = ["due", *(f"due{number}" for number in range(1, due))]
    made = [bool(await context.store.user(Owner("default", name)).insights()) for name in names]
    await context.close()
    return sum(made)


def night(users: int, due: int, workers: int) -> str:
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        config = Config(redis_url=held.url, embedder="none")
        asyncio.run(fill(config, users, due))
        kept = {name: value for name, value in os.environ.items() if not name.startswith("MEMSTRATA_")}
        ours = {"MEMSTRATA_REDIS_URL": held.url, "MEMSTRATA_EMBEDDER": "none", "MEMSTRATA_LOG_LEVEL": "warning"}
        command, began = [sys.executable, "-m", "proxy.cli", "worker", "--burst"], time.perf_counter()
        running = [subprocess.Popen(command, cwd=folder, env=kept | ours) for _ in range(workers)]
        used = [os.wait4(each.pid, 0)[2] for each in running]
        seconds = time.perf_counter() - began
        if (made := asyncio.run(with_insights(config, due))) != due:
            raise SystemExit(f"Only {made} of {due} users got their insights.")
    shares = " and ".join(f"{each.ru_utime + each.ru_stime:.1f}" for each in used)
    return f"| {users:,} | {due:,} | {workers} | {seconds:.1f} | {shares} |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Users | Due | Workers | Seconds | Each worker's CPU seconds |\n|--:|--:|--:|--:|--:|")
    for users, due, workers in ((10_000, 100, 1), (100_000, 100, 1), (10_000, 100, 2)):
        print(night(users, due, workers), flush=True)


if __name__ == "__main__":
    main()
