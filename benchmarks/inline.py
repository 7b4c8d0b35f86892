"""How often inline recall attaches the right exchange, and how often it attaches one to an unrelated message.

    python -m benchmarks.inline HISTORIES.json REQUESTS.json

HISTORIES.json is as for benchmarks.recall. REQUESTS.json holds requests to an assistant, such as CLINC150's, as
{"domains": {DOMAIN: {INTENT: [TEXT, ...]}}}.
"""

import argparse
import asyncio
import json
from datetime import datetime
from pathlib import Path
from statistics import fmean

from benchmarks.indexed import fresh_recall, store
from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest, Item
from prompt_layers.operations.conversations.posting import Posted, PostedMessage
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.prompt.templating import as_data
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService


async def attached(recall: SearchService, caller: Caller, text: str) -> str:
    turn = await open_turn(recall.context, caller, ChatRequest("model", "", [Item("user", text, text)], "read"), None)
    return await inline_recall(recall, caller, turn)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", type=Path)
    parser.add_argument("requests", type=Path)
    options = parser.parse_args()
    histories = json.loads(options.histories.read_text("utf-8"))
    domains = [list(each.values()) for each in json.loads(options.requests.read_text("utf-8"))["domains"].values()]
    results: dict[str, list[bool]] = {}

    def note(name: str, outcome: object) -> None:
        results.setdefault(name, []).append(bool(outcome))

    async with fresh_recall() as recall:
        for number, history in enumerate(histories):
            caller = Caller(Owner("chats", str(number)))
            texts: dict[str, str] = {}
            for each in history["conversations"]:
                said = [PostedMessage(message["role"], message["content"]) for message in each["messages"]]
                texts |= {message["id"]: as_data(message["content"])[:100] for message in each["messages"]}
                began = datetime.fromisoformat(each["created_at"]).timestamp()
                await store(recall, caller, Posted(said, created_at=began))
            for each in history["questions"]:
                found = await attached(recall, caller, each["question"])
                evidence = [texts[name] for name in each["evidence"] if name in texts]
                note("A question about the history gets some of its evidence", any(text in found for text in evidence))
            for intent in (intent for domain in domains for intent in domain):
                note("An unrelated request gets anything", await attached(recall, caller, intent[number]))

        for half in (0, 1):
            caller, known = Caller(Owner("requests", str(half))), [i for domain in domains[half::2] for i in domain]
            for intent in known:
                await store(recall, caller, Posted([PostedMessage("user", intent[0])]))
            for intent in known:
                found = await attached(recall, caller, f"What did you tell me when I said: {intent[-1]}")
                note("A look back, in other words, gets the earlier request", as_data(intent[0]) in found)
            for intent in (intent for domain in domains[1 - half :: 2] for intent in domain):
                note("A request of another domain gets anything", await attached(recall, caller, intent[-1]))
    for name, outcomes in results.items():
        print(f"{name}: {fmean(outcomes):.1%} of {len(outcomes)}")


if __name__ == "__main__":
    asyncio.run(main())
