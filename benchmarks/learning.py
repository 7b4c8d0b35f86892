"""What the analyzer learns from texts that it was not fitted on, and what that costs.

python -m benchmarks.learning DATA [--life FILE ...] [--show]

DATA is a folder with statements.json (XPersona, OpenAssistant), preferences.json (PrefEval) and topics.json
(CLINC150). A life is {"conversations": [{"days_ago", "messages"}], "holds": [[word]], "never": [word]}: it
is posted to a running product, whose profile must then hold a word of each list in `holds`, and none of `never`.
Then its jobs are timed in this process, after a warm-up and without Redis's own CPU.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.indexed import fresh_recall
from benchmarks.rig.servers import Memstrata, memstrata, mock_upstream
from prompt_layers.caller import Caller
from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.loading import analyzer_of, load_analyzer
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.records import Owner
from workers.job_context import JobContext
from workers.jobs import refresh
from workers.jobs.catch_up import catch_up

_REQUESTS = 1_500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--life", type=Path, nargs="+", default=[])
    parser.add_argument("--show", action="store_true", help="list the wrong guesses, and each life's profile")
    options = parser.parse_args()
    if options.data:
        _shares(load_analyzer(), options.data, options.show)
    if options.life:
        with mock_upstream() as upstream, memstrata(upstream) as product:
            for path in options.life:
                _live(product, path, options.show)
        asyncio.run(_time_jobs(options.life))


def _shares(analyzer: Analyzer, folder: Path, show: bool) -> None:
    def load(name: str) -> Any:
        return json.loads((folder / name).read_bytes())

    def share(name: str, texts: Sequence[str], *, wrong: bool = False) -> None:
        began = time.process_time()
        found = [analyzer.analyze(text).statements for text in texts]
        spent = 1000 * (time.process_time() - began) / len(texts)
        print(f"| {name} | {len(texts):,} | {sum(map(bool, found)) / len(texts):.1%} | {spent:.1f} |", flush=True)
        for statements in filter(None, found) if wrong and show else ():
            print("   ", " | ".join(each.text for each in statements))

    print("| Messages | Count | Gave a statement | CPU a message, ms |\n|---|--:|--:|--:|")
    statements = load("statements.json")
    for name, texts in statements["about_self"].items():
        share(name, texts)
    share("PrefEval", [f"{each['preference']} {each['question']}" for each in load("preferences.json")])
    for name, texts in statements["other"].items():
        share(name, texts, wrong=True)
    requests = [text for domain in load("topics.json")["domains"].values() for each in domain.values() for text in each]
    share("CLINC150", random.Random(2).sample(requests, _REQUESTS), wrong=True)


def _live(product: Memstrata, path: Path, show: bool) -> None:
    life = json.loads(path.read_bytes())
    user = path.stem
    worker = product.pid("worker")
    for conversation in life["conversations"]:
        when = datetime.now(UTC) - timedelta(conversation["days_ago"])
        posted = {"created_at": when.isoformat(), "messages": conversation["messages"]}
        product.call("/v1/memory/conversations", user, posted)
    product.call("/v1/memory/refresh", user, {})

    layers = product.call("/debug/prompt", user, {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]})
    profile = next(layer["text"] for layer in layers["layers"] if layer["name"] == "user_memory")
    facts = "\n".join(line for line in profile.lower().splitlines() if line.startswith("- "))
    missed = [words for words in life["holds"] if not any(word.lower() in facts for word in words)]
    false = [word for word in life["never"] if re.search(rf"(?<![a-z]){re.escape(word.lower())}(?![a-z])", facts)]
    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[0]
    print(
        f"{path.name}: knows {len(life['holds']) - len(missed)} of {len(life['holds'])}, with {len(false)} of "
        f"{len(life['never'])} falsehoods, in {len(facts.splitlines())} lines. "
        f"The worker took {int(peak) // 1000} MB at most."
    )
    if show:
        print(profile, f"Missed: {missed}", f"False: {false}", sep="\n")


async def _time_jobs(paths: Sequence[Path]) -> None:
    print("| CPU for each of the user's messages, ms | Digest and index | With the reply | Other jobs |")
    print("|---|--:|--:|--:|")
    async with fresh_recall() as recall, contextlib.aclosing(JobContext.around(recall.context)) as job_context:
        for number, path in enumerate(paths):
            conversations = json.loads(path.read_bytes())["conversations"]
            unanswered = [
                each | {"messages": [message for message in each["messages"] if message["role"] == "user"]}
                for each in conversations
            ]
            await _job_seconds(job_context, Owner("warm-up", str(number)), conversations)
            alone, _ = await _job_seconds(job_context, Owner("unanswered", str(number)), unanswered)
            indexing, others = await _job_seconds(job_context, Owner("timed", str(number)), conversations)
            said = sum(len(each["messages"]) for each in unanswered)
            print(
                f"| {path.name} |", *(f"{1000 * each / said:.1f} |" for each in (alone, indexing, others)), flush=True
            )


async def _job_seconds(job_context: JobContext, owner: Owner, conversations: Sequence[Any]) -> tuple[float, float]:
    """The CPU of digest and index, and that of all other jobs."""
    context = job_context.memory
    for each in conversations:
        messages = [PostedMessage(message["role"], message["content"]) for message in each["messages"]]
        created_at = context.clock() - each["days_ago"] * 86_400
        await put_conversation(context, Caller(owner), Posted(messages, created_at=created_at))
    user = context.store.user(owner)
    # An earlier run has left these very sentences in the analyzer's cache.
    analyzer_of.cache_clear()
    began = time.process_time()
    while await catch_up(job_context, user, ("digest", "index")):
        pass
    indexed = time.process_time()
    while await refresh.run(job_context, user, hurried=True):
        pass
    return indexed - began, time.process_time() - indexed


if __name__ == "__main__":
    main()
