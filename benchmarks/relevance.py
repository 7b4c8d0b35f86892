"""What `related_history` gives a conversation's opening, and what it is worth to a model without tools.

    python -m benchmarks.relevance HISTORIES.json REQUESTS.json [--model-url URL --questions 8]

HISTORIES.json is as for benchmarks.recall, with each question's `evidence` as [{"message_id", "sentence"}] and its
`answer`, as LongMemEval's can be put. REQUESTS.json holds strangers' requests as {"other": {SOURCE: [TEXT, ...]}}.
No worker runs, so the prompt has no facts and no recent conversations: the figures are those of this layer alone.
"""

import argparse
import asyncio
import json
import re
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import openai

from benchmarks.indexed import fresh_recall, store_history
from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest, Item, Prompt
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService

WINDOW = 128_000
SHORT_ANSWER_WORDS = 3


async def prompt_for(recall: SearchService, caller: Caller, text: str, *, recalls: bool = True) -> Prompt:
    request = ChatRequest("model", "", [Item("user", text, text)], "read")
    turn = await open_turn(recall.context, caller, request, WINDOW, preview=True, search=recall, recalls=recalls)
    return turn.prompt


def related(prompt: Prompt) -> str:
    return dict(prompt.layers).get("related_history", "")


def states(text: str, sentence: str) -> bool:
    """One line of the text holds most of the sentence's longer words."""
    wanted = set(re.findall(r"[a-z]{4,}|\d+", sentence.lower()))
    lines = (set(re.findall(r"[a-z]{4,}|\d+", line)) for line in text.lower().splitlines())
    return any(len(wanted & line) >= 0.7 * len(wanted) for line in lines)


async def answers_rightly(url: str, prompt: Prompt, question: dict[str, Any]) -> bool:
    """Right if the reply holds the answer's words."""
    async with openai.AsyncOpenAI(base_url=url, api_key="none", timeout=600, max_retries=0) as client:
        reply = await client.chat.completions.create(
            model="local",
            messages=[{"role": "system", "content": prompt.memory}, {"role": "user", "content": question["question"]}],
            temperature=0,
            max_tokens=40,
        )
    said = set(re.findall(r"\w+", (reply.choices[0].message.content or "").lower()))
    return said.issuperset(re.findall(r"\w+", str(question["answer"]).lower()))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", type=Path)
    parser.add_argument("requests", type=Path)
    parser.add_argument("--model-url", help="an OpenAI-compatible server, to be asked the short-answer questions")
    parser.add_argument("--questions", type=int, default=100, help="of each history, at most, for the model")
    options = parser.parse_args()
    histories = json.loads(options.histories.read_text("utf-8"))
    requests = list(chain.from_iterable(json.loads(options.requests.read_text("utf-8"))["other"].values()))

    async with fresh_recall() as recall:
        for number, history in enumerate(histories):
            caller = Caller(Owner("benchmark", str(number)))
            await store_history(recall, caller, history)
            shares = []
            tokens = []
            for each in history["questions"]:
                text = related(await prompt_for(recall, caller, each["question"]))
                shares.append(fmean(states(text, evidence["sentence"]) for evidence in each["evidence"]))
                tokens.append(recall.context.tokens.count(text))
            given = [bool(related(await prompt_for(recall, caller, text))) for text in requests]
            print(f"History {number}: {fmean(shares):.3f} of the evidence of {len(shares)} questions,", end=" ")
            print(f"in {fmean(tokens):.0f} tokens on average and {max(tokens)} at most")
            print(f"  {fmean(given):.1%} of {len(given)} strangers' requests get history", flush=True)
            if not options.model_url:
                continue
            short = [each for each in history["questions"] if len(str(each["answer"]).split()) <= SHORT_ANSWER_WORDS]
            for recalls in (False, True):
                right = []
                for each in short[: options.questions]:
                    prompt = await prompt_for(recall, caller, each["question"], recalls=recalls)
                    right.append(await answers_rightly(options.model_url, prompt, each))
                print(f"  Right {'with' if recalls else 'without'} the layer: {sum(right)} of {len(right)}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
