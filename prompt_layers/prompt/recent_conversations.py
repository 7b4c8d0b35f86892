"""The latest other conversations: date, title, and the worker model's summary or snippets of the user's words."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from prompt_layers.facts.outdated import Outdated
from prompt_layers.language.keywords import content_terms
from prompt_layers.language.rules import plain, spoken_in
from prompt_layers.language.words import fold, sentences
from prompt_layers.prompt.layer import Content, Layer, LayerInput
from prompt_layers.records import Conversation, Summary, Switches

CANDIDATES_A_PLACE = 2
_TRIVIA_CHARS = 80
_TRIVIA_SECONDS = 90 * 86_400


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    updated_at: float
    title: str
    snippets: tuple[str, ...]
    summary: str = ""

    @property
    def has_heading(self) -> bool:
        return bool(self.title or self.summary)


def permitted(conversation: Conversation, switches: Switches) -> Conversation:
    """Without its sensitive snippets once they are no longer allowed, and without a title that may speak of them."""
    summary = conversation.summary
    if switches.allow_sensitive or summary is None or not any(each.sensitive for each in summary.snippets):
        return conversation
    kept = tuple(each for each in summary.snippets if not each.sensitive)
    title = summary.title if any(summary.title in each.text for each in kept) else ""
    return replace(conversation, title=None, summary=replace(summary, title=title, snippets=kept, text=""))


def entry(conversation: Conversation, outdated: Outdated, hidden: Callable[[str], bool] = lambda text: False) -> Entry:
    """A conversation's summary as a model may see it: without what no longer holds."""
    summary, at = outdated.heading(conversation).summary, conversation.updated_at
    if summary is None:
        return Entry(conversation.id, at, "", ())
    snippets = tuple(each.text for each in summary.snippets if not hidden(each.text))
    title, stem = summary.title, fold(summary.title).rstrip("….?!")
    if any(stem in fold(text) for text in snippets[:1]) or title in snippets or hidden(title):
        title = ""
    text = "" if not summary.text or hidden(summary.text) else summary.text
    return Entry(conversation.id, at, title, snippets, text)


def recency(conversation: Conversation, summary: Summary) -> float:
    """The time by which it competes for a place. One short request alone counts as three months older."""
    text = plain(" ".join(each.text for each in summary.snippets) or summary.title)
    if conversation.turns == 1 and len(text) <= _TRIVIA_CHARS and not _tells_of_the_user(text):
        return conversation.updated_at - _TRIVIA_SECONDS
    return conversation.updated_at


def _tells_of_the_user(text: str) -> bool:
    only_asks = text.endswith(("?", "？")) and len(sentences(text)) == 1
    return not only_asks and any(language["clauses.personal"].search(text) for language in spoken_in(text))


def chosen(candidates: Sequence[Conversation], count: int) -> list[Conversation]:
    """The scope's own, and then the unscoped, newest first. A repeat of a better candidate only fills a spare place."""
    distinct: dict[object, Conversation] = {}
    repeats = []
    for each in candidates:
        # Where there is a place for all, their words need not be read.
        words = _words(each) if len(candidates) > count else each.ref
        if distinct.setdefault(words, each) is not each:
            repeats.append(each)
    kept = [*distinct.values(), *repeats][:count]
    return sorted(kept, key=lambda each: (not each.scope, -each.updated_at))


def _words(conversation: Conversation) -> frozenset[str]:
    summary = conversation.summary or Summary("")
    text = " ".join(each.text for each in summary.snippets) or summary.title
    return frozenset(term for term in content_terms(text) if not term[0].isdigit())


def content(context: LayerInput) -> Content:
    switches = context.account.switches
    conversations = context.material.conversations if switches.chat_history else ()
    entries = [entry(permitted(each, switches), context.outdated, context.too_sensitive) for each in conversations]
    entries = [each for each in entries if each.has_heading or each.snippets]
    # Every conversation gets a line before any gets a second snippet.
    deepest = max((len(each.snippets) for each in entries), default=0)
    slots = [(at, 0) for at in range(len(entries))]
    slots += [
        (at, depth)
        for depth in range(deepest + 1)
        for at, each in enumerate(entries)
        if 0 < depth < len(each.snippets) + each.has_heading
    ]

    def render(count: int) -> str:
        parts = Counter(at for at, _ in slots[:count])
        shown = [
            replace(each, snippets=each.snippets[: parts[at] - each.has_heading])
            for at, each in enumerate(entries)
            if at in parts
        ]
        return context.render("layers/recent_conversations", conversations=shown)

    return Content([None if depth else entries[at].id for at, depth in slots], render)


LAYER = Layer("recent_conversations", content, reserve=0.25)
