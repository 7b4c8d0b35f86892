"""The distinctive words of a fact."""

from collections.abc import Sequence

from prompt_layers.records import Fact, Trace
from prompt_layers.words import terms

_STOP = frozenset(terms("i my the a an is are am that about called in at to of and"))


def content_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - _STOP


def traces(text: str, keep: Sequence[str] = ()) -> tuple[Trace, ...]:
    names = content_terms(" ".join(word for word in text.split()[1:] if word[0].isupper() or "@" in word))
    alone = [frozenset({term}) for term in sorted(names - content_terms(" ".join(keep)))]
    return tuple(trace for trace in (*alone, content_terms(text)) if trace)


def topic_traces(text: str) -> tuple[Trace, ...]:
    return traces(text)


def holds(traces: Sequence[Trace], text: str) -> bool:
    held = set(terms(text))
    return any(trace <= held for trace in traces)


def aim(target: str, facts: Sequence[Fact]) -> tuple[Fact, ...]:
    wanted = content_terms(target)
    return tuple(fact for fact in facts if wanted and wanted <= content_terms(fact.text))
