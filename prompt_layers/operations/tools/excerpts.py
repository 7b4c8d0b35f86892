"""What a search found, as text for a model: dated, marked as data, and bounded in tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from prompt_layers.chat import Lookup
from prompt_layers.context import MemoryContext
from prompt_layers.language.words import shorten
from prompt_layers.operations.conversations.search import Finding, Line

_TITLE_CHARS = 60
_QUESTION_CHARS = 300
"""Of a question that is shown only to explain its answer."""


@dataclass(frozen=True, slots=True)
class Said:
    speaker: str
    text: str
    outdated: bool


@dataclass(frozen=True, slots=True)
class Exchange:
    day: str
    title: str
    lines: tuple[Said, ...]
    lookups: tuple[Lookup, ...]


def exchanges_of(findings: Sequence[Finding], zone: tzinfo) -> list[Exchange]:
    """Hits of one turn make one exchange, which stands where the best of them did."""
    turns: dict[tuple[str, int], list[Finding]] = {}
    for each in findings:
        turns.setdefault((each.match.ref, each.match.turn), []).append(each)
    return [_exchange(group, zone) for group in turns.values()]


def _exchange(group: Sequence[Finding], zone: tzinfo) -> Exchange:
    best = group[0]
    found = {each.match.place: each.line for each in group}
    lines = {place: _said(line) for place, line in found.items()}
    if best.neighbour and best.match.place and 0 not in found:
        found[0] = best.neighbour
        lines[0] = _said(best.neighbour, _QUESTION_CHARS)
    elif best.neighbour and not best.match.place and len(found) == 1:
        found[1] = best.neighbour
        lines[1] = _said(best.neighbour)
    day = datetime.fromtimestamp(best.hit.created_at, zone).date().isoformat()
    title = shorten(best.hit.title or "", _TITLE_CHARS)
    # Most titles are the opening words, which need not be paid for twice.
    repeated = any(title.rstrip("…").casefold() in each.text.casefold() for each in lines.values())
    places = sorted(lines)
    lookups = tuple(_lookup(best, found[place]) for place in places)
    return Exchange(day, "" if repeated else title, tuple(lines[place] for place in places), lookups)


def _lookup(finding: Finding, line: Line) -> Lookup:
    conversation_id = finding.hit.conversation_id
    if not line.message.id:
        return Lookup("conversation", conversation_id)
    return Lookup("passage", conversation_id, finding.match.turn, line.message.id, line.number)


def _said(line: Line, chars: int = 2_000) -> Said:
    whole, text = line.message.text, shorten(line.passage, chars)
    if line.message.id:
        text = ("" if whole.startswith(line.passage) else "…") + text
        text += "" if whole.endswith(line.passage) or text.endswith("…") else "…"
    return Said(line.message.role if line.message.id else "summary", text, line.outdated)


def render_exchanges(
    context: MemoryContext, template: str, exchanges: Sequence[Exchange], tokens: int
) -> tuple[str, list[Lookup]]:
    """The text, and what it holds. The later ones give way first; then the best one is cut. Blocks."""

    def render(shown: Sequence[Exchange]) -> str:
        return context.templates.render(template, exchanges=shown, more=len(exchanges) - len(shown))

    count = most_that_fit(context, lambda count: render(exchanges[:count]), len(exchanges), tokens)
    text = render(exchanges[:count])
    chars = 800
    while exchanges and not context.tokens.fits(text, tokens) and (chars := chars * 2 // 3) > 20:
        lines = tuple(replace(each, text=shorten(each.text, chars)) for each in exchanges[0].lines)
        text = render([replace(exchanges[0], lines=lines)])
    return text, [lookup for each in exchanges[:count] for lookup in each.lookups]


def most_that_fit(context: MemoryContext, render: Callable[[int], str], count: int, tokens: int) -> int:
    """How many of `count` items fit; one at least. Blocks."""
    if context.tokens.fits(render(count), tokens):
        return count
    low, high = 1, count - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if context.tokens.fits(render(middle), tokens) else (low, middle - 1)
    return low
