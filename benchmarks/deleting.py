"""What deleting each fact takes from a real history: `python -m benchmarks.deleting LONGMEMEVAL.json [--show]`.

The facts are those that the rules find in the user's messages; with `--all`, every short sentence that begins with "I"
or "my". Each is deleted from the whole history, by itself.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prompt_layers.facts import cuts, statements, sweep
from prompt_layers.facts.fact_passages import FactPassages
from prompt_layers.facts.targets import DeletionTarget
from prompt_layers.language.loading import load_analyzer
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.words import sentences
from prompt_layers.records import Conversation, Fact, Message, Origin, Turn

_STATEMENT = re.compile(r"(?:I|My)\b.{10,120}\.")

History = list[tuple[Conversation, list[Turn]]]


def read_history(given: dict[str, Any]) -> History:
    history = []
    for number, conversation in enumerate(given["conversations"]):
        groups: list[list[Message]] = []
        for each in conversation["messages"]:
            if each["role"] == "user" or not groups:
                groups.append([])
            groups[-1].append(Message(each["id"], each["role"], each["content"], 0))
        turns = [Turn(tuple(group)) for group in groups]
        history.append((Conversation(str(number), str(number), "", 0, 0, turns=len(turns)), turns))
    return history


def facts_of(history: History, *, every_statement: bool) -> Iterator[Fact]:
    for conversation, turns in history:
        for message in (each for turn in turns for each in turn.messages if each.role == "user"):
            found = [(each.text, each.quote) for each in load_analyzer().analyze(message.text).statements]
            if every_statement:
                found = [(each, each) for each in sentences(message.text) if _STATEMENT.fullmatch(each)]
            for text, quote in found:
                yield Fact(message.id, text, origins=(Origin(conversation.id, message.id, quote),))


def removed_parts(found: sweep.Sweep) -> Iterator[tuple[Message, str]]:
    """What was removed of each sentence, with the message that it stood in."""
    left = {each.id: each.text for turn in found.turns.values() for each in cuts.all_messages(turn)}
    for message in found.messages:
        for sentence in sentences(message.text):
            spans = statements.clause_spans(plain(sentence), language_of(plain(sentence)))
            clauses = [sentence[span.start : span.stop] for span in spans]
            if gone := "".join(each for each in clauses if each.strip(" ,;") not in left[message.id]):
                yield message, gone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all", action="store_true", help="Take every short statement for a fact.")
    parser.add_argument("--show", action="store_true", help="List each fact with the sentences that go.")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    for history in map(read_history, json.loads(arguments.data.read_text("utf-8"))):
        counts["Messages"] += sum(len(turn.messages) for _, turns in history for turn in turns)
        for fact in facts_of(history, every_statement=arguments.all):
            target = DeletionTarget((FactPassages(fact),))
            sweeps = [sweep.sweep_conversation(target, *each) for each in history]
            parts = [part for found in sweeps for part in removed_parts(found)]
            counts["Facts"] += 1
            counts["Facts whose own sentence went"] += any(message.id == fact.id for message, _ in parts)
            counts["Sentences of the user that went"] += sum(message.role == "user" for message, _ in parts)
            counts["Sentences of replies that went"] += sum(message.role != "user" for message, _ in parts)
            counts["Messages with a distinctive word that stayed"] += sum(found.mentions for found in sweeps)
            if arguments.show:
                print(fact.text)
                for message, sentence in parts:
                    print(f"    {'origin' if message.id == fact.id else message.role}: {sentence}")
    print("| | Count |\n|---|--:|")
    for name, count in counts.items():
        print(f"| {name} | {count:,} |")


if __name__ == "__main__":
    main()
