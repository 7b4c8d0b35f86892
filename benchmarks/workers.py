"""What background work costs: `python -m benchmarks.workers [--messages 10000 100000]`.

For each size, one generated user (20 messages a conversation) is stored in a Redis of the benchmark's own. The
rule jobs and then the insights job run in this process. Times are this process's CPU time, and memory is its peak.
Embedding is left out unless `--embedder multilingual` is given, since at 100,000 messages it takes minutes.
"""

import argparse
import asyncio
import contextlib
import importlib
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.language import warmup
from prompt_layers.language.loading import load_analyzer
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.records import Owner
from proxy.server.embedded.lease import lease
from workers.job_context import JobContext
from workers.jobs import insights
from workers.jobs.catch_up import catch_up

SUBJECTS = ("sourdough starter", "Postgres index", "balcony tomatoes", "tax return", "road bike", "Spanish verbs")
FORMS = ("How do I improve my {} in {}?", "What usually goes wrong with a {} around {}?", "Compare my {} with {}.")
PLACES = ("winter", "Lisbon", "a hurry", "the office", "spring", "Ghent", "a budget", "the mountains")
TURNS = 10


async def measure(config: Config, messages: int) -> None:
    rng, caller = random.Random(0), Caller(Owner("default", f"user-{messages}"))
    context = await MemoryContext.connect(config)
    for number in range(messages // (2 * TURNS)):
        subject, said = rng.choice(SUBJECTS), []
        for _ in range(TURNS):
            said.append(PostedMessage("user", rng.choice(FORMS).format(subject, rng.choice(PLACES))))
            said.append(PostedMessage("assistant", "Here is a thorough answer. " * 10))
        await put_conversation(context, caller, Posted(said, str(number), created_at=time.time() - number * 3_600))

    async with contextlib.aclosing(JobContext.around(context)) as job_context:
        user, began = context.store.user(caller.owner), time.process_time()
        while await catch_up(job_context, user, ("digest",)):
            pass
        digested = time.process_time() - began
        while await catch_up(job_context, user, ("index",)):
            pass
        began = time.process_time()
        await insights.remake(job_context, user, hurried=True)
        clustered = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{messages:>8,} messages: digest {2_000 * digested / messages:.2f} ms a turn; "
        f"{len(await user.insights())} insights in {clustered:.1f} s; peak {peak:.0f} MB"
    )
    await context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--embedder", default="none")
    options = parser.parse_args()
    warmup.warm()
    load_analyzer()
    importlib.import_module("sklearn.cluster")
    with tempfile.TemporaryDirectory() as folder, lease(Path(folder)) as held:
        for messages in options.messages:
            asyncio.run(measure(Config(redis_url=held.url, embedder=options.embedder), messages))


if __name__ == "__main__":
    main()
