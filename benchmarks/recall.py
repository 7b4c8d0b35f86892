"""Recall@10: the share of each question's evidence messages that search puts in its first ten hits.

    python -m benchmarks.recall DATA.json [--embedder none] [--milvus-uri URL] [--fit]

DATA.json is a list of histories, such as LoCoMo's or LongMemEval's in this form:
{"conversations": [{"created_at", "messages": [{"id", "role", "content"}]}], "questions": [{"question", "evidence"}]}
`days_ago` may stand for `created_at`. `evidence` lists message ids, bare or as {"message_id"}.
"""

import argparse
import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.indexed import fresh_recall, store_history
from prompt_layers.caller import Caller
from prompt_layers.operations.conversations.search import search
from prompt_layers.records import Owner
from prompt_layers.search import ranking
from prompt_layers.search.local import LocalIndex
from prompt_layers.search.query import Filter, Meaning, Query, parse_query
from prompt_layers.search.scan import Scan
from prompt_layers.search.segment import Part
from prompt_layers.search.service import SearchService

HITS = 10
Numbers = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Case:
    """A question, ready to be ranked under other weights."""

    history: int
    parts: Sequence[Part]
    query: Query
    meaning: Meaning
    evidence: frozenset[tuple[str, int, int]]
    wanted: int
    signals: Numbers
    """A row for each candidate."""
    correct: Numbers

    def recall(self, weights: dict[str, float]) -> float:
        matches = ranking.rank(self.parts, self.query, self.meaning, Filter(("",)), HITS, weights)
        return len({(each.ref, each.turn, each.place) for each in matches} & self.evidence) / self.wanted


def evidence_of(question: dict[str, Any]) -> list[str]:
    return [each if isinstance(each, str) else each["message_id"] for each in question["evidence"]]


async def measure(recall: SearchService, caller: Caller, history: dict[str, Any]) -> list[float]:
    await store_history(recall, caller, history)
    shares = []
    for each in history["questions"]:
        hits = await search(recall, caller, each["question"], limit=HITS)
        shares.append(len({hit.message_id for hit in hits} & set(evidence_of(each))) / len(each["evidence"]))
    return shares


async def cases_of(recall: SearchService, caller: Caller, number: int, history: dict[str, Any]) -> list[Case]:
    assert recall.embedder
    user = recall.context.store.user(caller.owner)
    places: dict[str, tuple[str, int, int]] = {}
    async for conversation, turns, _ in user.contents(await user.all_conversations()):
        for position, turn in enumerate(turns):
            places |= {each.id: (conversation.ref, position, at) for at, each in enumerate(turn.messages)}
    parts = await LocalIndex(recall.index_name, 0).parts(user, await user.account())
    cases = []
    for each in history["questions"]:
        query = parse_query(each["question"], recall.context.clock())
        meaning = Meaning(recall.embedder.embed([query.text])[0], recall.embedder.floor)
        evidence = frozenset(places[name] for name in evidence_of(each) if name in places)
        scan = Scan(parts, query, meaning, Filter(("",)))
        rows = ranking.candidates(scan, query, ranking.CANDIDATES)
        correct = np.array(
            [(m.ref, m.turn, m.place) in evidence for m in ranking.matches(scan, rows, np.zeros(len(rows)))], float
        )
        values = ranking.signals(scan, query, rows)
        signals = np.array([values[name] for name in ranking.WEIGHTS], float).T
        cases.append(Case(number, parts, query, meaning, evidence, len(each["evidence"]), signals, correct))
    return cases


def fit(cases: Sequence[Case]) -> dict[str, float]:
    """Newton's method on the likelihood of the evidence under a softmax over each question's candidates."""
    size = len(ranking.WEIGHTS)
    weights = np.zeros(size)
    for _ in range(25):
        slope, curvature = 0.1 * weights, 0.1 * np.eye(size)
        for case in cases:
            if case.correct.any() and not case.query.time:
                scores, mass = case.signals @ weights, case.correct.sum() / case.wanted
                chances = np.exp(scores - scores.max())
                chances /= chances.sum()
                centred = case.signals - chances @ case.signals
                slope -= case.correct @ centred / case.wanted
                curvature += mass * (centred.T * chances) @ centred
        weights -= 0.4 * np.linalg.solve(curvature, slope)
    # Too few questions hold an identifier to say what it is worth.
    return dict(zip(ranking.WEIGHTS, weights.tolist(), strict=True)) | {"identifier": ranking.WEIGHTS["identifier"]}


def report(name: str, shares: Sequence[Sequence[float]]) -> None:
    every = [share for each in shares for share in each]
    print(f"{name}: {fmean(every):.3f} over {len(every)} questions; by history", *(f"{fmean(s):.3f}" for s in shares))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--embedder", default="multilingual")
    parser.add_argument("--milvus-uri")
    parser.add_argument("--fit", action="store_true", help="also fit the weights, leaving out each history in turn")
    options = parser.parse_args()
    if options.fit and (options.milvus_uri or options.embedder == "none"):
        parser.error("--fit needs an embedder and the default index")
    histories = json.loads(options.data.read_text("utf-8"))
    shares, cases = [], []
    async with fresh_recall(embedder=options.embedder, milvus_uri=options.milvus_uri) as recall:
        for number, history in enumerate(histories):
            caller = Caller(Owner("benchmark", str(number)))
            shares.append(await measure(recall, caller, history))
            if options.fit:
                cases += await cases_of(recall, caller, number, history)
    report(f"Recall@{HITS}", shares)
    if options.fit:
        held_out = []
        for number in range(len(histories)):
            weights = fit([case for case in cases if case.history != number])
            held_out.append([case.recall(weights) for case in cases if case.history == number])
        report("With weights fitted on the other histories", held_out)
        print("Fitted on all:", json.dumps({name: round(value, 2) for name, value in fit(cases).items()}, indent=2))


if __name__ == "__main__":
    asyncio.run(main())
