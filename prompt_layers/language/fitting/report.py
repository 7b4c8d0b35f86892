"""How the classifiers do on the examples that were held out."""

from collections.abc import Sequence

from sklearn.metrics import classification_report

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.fitting.examples import read_examples, unmarked

Outcome = tuple[str, str, str]
"""An example, its label, and the classifier's."""

_MATCH = 0.6
"""A statement and a mark are the same if they share this much of the longer."""


def report_labels(analyzer: Analyzer, show: bool) -> None:
    clauses = [(each, analyzer.read(each.text)) for each in read_examples("clauses") if each.held_out]
    report("kind", [(each.text, each.label, read.kind) for each, read in clauses], show)
    report("subject", [(each.text, each.subject, read.subject) for each, read in clauses if each.subject], show)
    sensitive = [(each, analyzer.read(each.text)) for each in read_examples("sensitive") if each.held_out]
    topics = [(each.text, each.label, read.topic if read.is_sensitive else "none") for each, read in sensitive]
    report("topic", topics, show)


def report_marks(analyzer: Analyzer, show: bool) -> None:
    marked = 0
    found = 0
    stated = 0
    unfounded = 0
    for example in (each for each in read_examples("messages") if each.held_out):
        message, marks = unmarked(example.text)
        wanted = [mark.span for mark in marks if mark.kind != "referent"]
        quotes = [each.quote for each in analyzer.analyze(message).statements]
        spans = [range(message.find(quote), message.find(quote) + len(quote)) for quote in quotes]
        missed = sum(not any(_shared(mark, span) >= _MATCH for span in spans) for mark in wanted)
        extra = sum(not any(_shared(mark, span) for mark in wanted) for span in spans)
        marked += len(wanted)
        found += len(wanted) - missed
        stated += len(spans)
        unfounded += extra
        if show and (missed or extra):
            print(f"  {example.text}  ->  {quotes}")
    print(f"marks: {found / marked:.1%} of {marked} found; {unfounded / stated:.1%} of statements touch no mark")


def report(name: str, outcomes: Sequence[Outcome], show: bool) -> None:
    _, labels, found = zip(*outcomes, strict=True)
    print(f"{name}, on {len(outcomes)} examples that were held out")
    print(classification_report(labels, found, zero_division=0), flush=True)
    for text, label, guess in outcomes:
        if show and guess != label:
            print(f"  {label}, taken for {guess}: {text}")


def _shared(first: range, second: range) -> float:
    return len(range(max(first.start, second.start), min(first.stop, second.stop))) / max(len(first), len(second))
