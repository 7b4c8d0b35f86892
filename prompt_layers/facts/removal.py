"""Taking a fact or a topic out of one turn. A deletion and the guard that keeps it deleted both use this."""

from collections.abc import Callable, Collection, Sequence

from prompt_layers.facts import cuts
from prompt_layers.facts.statements import Digest
from prompt_layers.language.rules import language_of, plain
from prompt_layers.language.words import topic_terms
from prompt_layers.records import Message, Turn


def naming_spans(text: str, topics: Sequence[Collection[str]], digest: Digest = str) -> list[range]:
    """The sentences that hold all terms of a topic, and those right after them that go on with "he" or "she"."""
    found: list[range] = []
    may_go_on = False
    for span in cuts.sentence_spans(text):
        view = plain(text[span.start : span.stop])
        if names_any(view, topics, digest):
            # After "My aunt was in Lyon", "she" is not Lyon.
            people = [person.group() for person in language_of(view)["traces.person"].finditer(view)]
            may_go_on = all(names_any(person, topics, digest) for person in people)
        else:
            may_go_on = may_go_on and _refers_back(text, found[-1], span)
            if not may_go_on:
                continue
        found.append(span)
    return found


def names_any(text: str, topics: Sequence[Collection[str]], digest: Digest = str) -> bool:
    held = set(map(digest, topic_terms(text)))
    return any(held.issuperset(topic) for topic in topics)


def _refers_back(text: str, previous: range, span: range) -> bool:
    view = plain(text[span.start : span.stop])
    same_line = "\n" not in text[previous.stop : span.start]
    return same_line and bool(language_of(view)["traces.refers_back"].search(view))


def without_topic(
    turn: Turn, topics: Sequence[Collection[str]], digest: Digest = str, view: Callable[[str], str] = str
) -> Turn:
    """If all that the user said is about the topic, so is the reply, and the whole turn goes.

    `view` gives the part of a text that is searched, at the same offsets.
    """
    left = cuts.cut_turn(turn, lambda message: naming_spans(view(message.text), topics, digest))
    return cuts.remove_turn(turn) if user_text(turn) and not user_text(left) else left


def without_fact(
    turn: Turn,
    stating: Callable[[Message], list[range]],
    repeats: Callable[[str, bool], bool],
    *,
    is_origin: bool = False,
) -> Turn:
    """`repeats` is tried on the reply's sentences only where the user stated the fact in this turn.

    It is also told whether the sentence opens the reply.
    """
    spans = {message.id: stating(message) for message in turn.messages if message.role == "user"}
    is_origin = is_origin or any(spans.values())

    def spans_of(message: Message) -> list[range]:
        if message.role == "user":
            return spans[message.id]
        sentences = enumerate(cuts.sentence_spans(message.text)) if is_origin else ()
        repeating = [span for at, span in sentences if repeats(message.text[span.start : span.stop], at == 0)]
        return [*stating(message), *repeating]

    return cuts.cut_turn(turn, spans_of)


def user_text(turn: Turn) -> str:
    return "".join(message.text for message in turn.messages if message.role == "user")
