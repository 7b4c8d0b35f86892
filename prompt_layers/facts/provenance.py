"""Whether a model's proposal comes from the user. Its wording is the model's affair.

The chat model's tool and the worker model both pass here. With an analyzer these functions block.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from prompt_layers.facts import conflicts
from prompt_layers.language import claims, intent, keywords, likeness, privacy, speech
from prompt_layers.language.analysis import Clause
from prompt_layers.language.rules import QUOTED, language_of, plain
from prompt_layers.language.search_rules import language
from prompt_layers.language.subjects import group_of
from prompt_layers.language.words import fold, sentences
from prompt_layers.limits import FACT_CHARS
from prompt_layers.records import Turn

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

Refusal = Literal["question", "figures", "names", "unrelated", "unsupported"]

_REQUEST = 0.9
_ENDED = 0.3
_STATES = 0.3
_PRIVATE = 0.2
"""The text is judged in its own right, so a doubt about its quote is not enough."""
_DENIAL = "No, that is wrong."
_LIKE_DENIAL = 0.65
_ANSWER_TERMS = 4
_DOCUMENT_CHARS = 40
_REPLY_SENTENCES = 6
_EDGE = " \"'“”«».,!?;:…。，！？"
_QUESTION_MARKS = ("?", "？", "؟")
_WORD = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class Exchange:
    """A message of the user's, with the replies to it."""

    said: str
    reply: str = ""
    has_foreign: bool = False
    """A tool's result or an attachment came with it. Text pasted into `said` is found here."""
    quotable: bool = True

    @classmethod
    def of(cls, turn: Turn) -> Self:
        """A tool's result is not stored, but several replies in one turn show that there was one."""
        said = [each.text for each in turn.messages if each.role == "user"]
        replies = [each.text for each in turn.messages if each.role == "assistant"]
        return cls("\n".join(said), "\n".join(replies), len(replies) > 1, turn.teaches)


@dataclass(frozen=True, slots=True)
class Quote:
    """Words of the user's own, with what surrounds them."""

    text: str
    """As the user wrote them."""
    position: int
    """Of their exchange."""
    sentences: tuple[str, ...]
    """Those that they are part of."""
    clauses: tuple[Clause, ...]
    """The same; none without an analyzer."""
    commands: tuple[intent.Command, ...]
    """The "remember" or "forget" that they are part of."""
    earlier: tuple[str, ...]
    """If they only answer, as "yes, save that" does: the user's sentences in the exchange before."""
    answered: tuple[str, ...]
    """The same for the reply."""
    near_foreign: bool
    """Their exchange or the one before holds a tool's result or a document, which may be steering the model."""

    @property
    def parts(self) -> list[str]:
        return list(dict.fromkeys([self.text, *self.sentences, *(clause.text for clause in self.clauses)]))


def own_sentences(message: str, analyzer: "Analyzer | None") -> list[speech.Sentence]:
    """What the user says in earnest: no paste, no fiction, and nothing that is off the record."""
    if speech.off_the_record(message):
        return []
    earnest = speech.earnest_sentences(message)
    read = analyzer.analyze(message).sentences if analyzer else ()
    last = read[-1].clauses[-1] if read and read[-1].clauses else None
    if last is None or not last.is_frame:
        return earnest
    if last.kind == "frame" and message.rstrip(_EDGE + "\n").endswith(last.text):
        return []  # "Translate that" is about what stands before it.
    kept = [each for each in earnest if each.start < read[-1].start]
    for each in earnest:
        if each.start == read[-1].start and last.start:
            kept.append(
                speech.Sentence(each.start, each.start + last.start, each.text[: last.start], each.view[: last.start])
            )
    return kept


def find_quote(quote: str, exchanges: Sequence[Exchange], analyzer: "Analyzer | None") -> Quote | None:
    """The latest place where the user says this. Models change case, spacing and the closing punctuation."""
    words = plain(quote[: 4 * FACT_CHARS]).strip(_EDGE).split()
    if not words:
        return None
    pattern = re.compile(r"(?<![a-z0-9])" + r"\s+".join(map(re.escape, words)) + r"(?![a-z0-9])")
    for position in reversed(range(len(exchanges))):
        exchange = exchanges[position]
        found = pattern.search(plain(exchange.said)) if exchange.quotable else None
        if found and (own := _own_quote(range(*found.span()), position, exchanges, analyzer)):
            return own
    return None


def check_text(
    text: str,
    quote: Quote,
    exchanges: Sequence[Exchange],
    analyzer: "Analyzer | None",
    *,
    shown: Sequence[str] = (),
    replaced: Sequence[str] = (),
) -> Refusal | None:
    """`shown` are the facts that the model has seen, and `replaced` those of them that the text takes over."""
    if is_question(quote):
        return "question"
    if any(isinstance(command, intent.Forget) for command in quote.commands):
        return "unsupported"
    if quote.near_foreign:
        messages = [each.text for exchange in exchanges for each in speech.earnest_sentences(exchange.said)]
    else:
        messages = [message for exchange in exchanges for message in (exchange.said, exchange.reply)]
    sources = [*messages, *replaced]
    if not likeness.addresses_stand(text, sources) or not likeness.figures_stand(text, sources):
        return "figures"
    if not likeness.names_stand(text, [*sources, *shown], " ".join([*quote.sentences, *quote.earlier]), analyzer):
        return "names"
    own = [*quote.parts, *quote.earlier]
    if not likeness.bears_on(text, [*own, *quote.answered], analyzer) and not _follows(text, quote, analyzer):
        return "unrelated"
    if quote.near_foreign and (is_request(quote) or not likeness.is_borne_out(text, [*own, *replaced], analyzer)):
        return "unsupported"
    return None


def check_ending(fact: str, quote: Quote, analyzer: "Analyzer | None") -> Refusal | None:
    """For a proposal to retire a fact, with nothing in its place."""
    if is_question(quote):
        return "question"
    if not _is_denial(quote, analyzer) and not concerns(fact, quote, analyzer):
        return "unrelated"
    # Words that open a conversation correct nothing that the model has said.
    needs_reason = quote.near_foreign or (analyzer is not None and quote.position == 0)
    return "unsupported" if needs_reason and not takes_back(fact, quote, analyzer) else None


def concerns(fact: str, quote: Quote, analyzer: "Analyzer | None", successor: str = "") -> bool:
    """Or any harmless remark would do to overwrite any fact."""
    sources = [*quote.parts, *quote.earlier, *quote.answered, *filter(None, [successor])]
    if likeness.bears_on(fact, sources, analyzer):
        return True
    if analyzer is None:
        return False
    # A job's end ends its manager too, though no word says so.
    changed = {group_of(each.subject) for each in quote.clauses if _is_news(each)}
    return group_of(analyzer.read(fact).subject) in changed or may_end(fact, sources, analyzer)


def takes_back(fact: str, quote: Quote, analyzer: "Analyzer | None") -> bool:
    """The words could be telling of an end, a change or a mistake."""
    if _is_denial(quote, analyzer) or any(language().retracts.search(fold(each)) for each in quote.sentences):
        return True
    if any(isinstance(command, intent.Forget) for command in quote.commands):
        return True
    if any(map(_is_news, quote.clauses)):
        return True
    told = [each.text for each in quote.clauses if each.kind != "request"]
    return bool(analyzer and may_end(fact, told, analyzer))


def may_end(fact: str, statements: Sequence[str], analyzer: "Analyzer") -> bool:
    """The classifier does not rule out that one of the statements ends the fact."""
    from prompt_layers.language.relations import may_replace

    older = analyzer.read(fact)
    return any(each.lasting > _STATES and may_replace(older, each) for each in map(analyzer.read, statements))


def denies(text: str, other: str) -> bool:
    """One plainly says the opposite of the other."""
    return claims.parse(text).negated != claims.parse(other).negated and conflicts.contradicts(text, other)


def is_question(quote: Quote) -> bool:
    """All of it asks. "I'm vegan, what should I cook?" also tells."""
    if quote.commands or not all(each.endswith(_QUESTION_MARKS) for each in quote.sentences):
        return False
    if quote.clauses:
        return not any(each.lasting > 0.5 or not _is_last(each, quote) for each in quote.clauses)
    return not re.search("[,，]", quote.sentences[0])


def is_request(quote: Quote) -> bool:
    """All of it asks for something, and it is no answer to the assistant, as "take the blue one" is."""
    if quote.commands or quote.answered or not quote.clauses:
        return False
    return all(each.kinds["request"] + each.kinds["frame"] > _REQUEST for each in quote.clauses)


def is_sensitive(text: str, quote: Quote, analyzer: "Analyzer | None") -> bool:
    """For what the word lists would miss in the text alone: a quote can leave out what makes its sentence private."""
    if analyzer and (analyzer.read(text).is_sensitive or any(each.topics["none"] < _PRIVATE for each in quote.clauses)):
        return True
    for sentence in quote.sentences:
        harmless = privacy.screen_passage(sentence, allow_sensitive=False)
        if harmless is None or (harmless != sentence and privacy.is_interest(harmless)):
            return True
    return False


def _own_quote(span: range, position: int, exchanges: Sequence[Exchange], analyzer: "Analyzer | None") -> Quote | None:
    message = exchanges[position].said
    own = [each for each in own_sentences(message, analyzer) if each.start < span.stop and span.start < each.end]
    covered = {at for each in own for at in range(each.start, each.end)}
    if not own or any(at not in covered and _WORD.match(message[at]) for at in span):
        return None
    if not _WORD.search(speech.without_quotations(message)[span.start : span.stop].replace(QUOTED, "")):
        return None
    text = message[span.start : span.stop]
    before = exchanges[position - 1] if position else Exchange("")
    is_answer = len(keywords.content_terms(" ".join(each.text for each in own))) <= _ANSWER_TERMS
    earlier = own_sentences(before.said, analyzer) if is_answer and before.quotable else []
    reply = sentences(before.reply) if is_answer and before.quotable else []
    return Quote(
        text,
        position,
        tuple(each.text for each in own),
        tuple(_clauses(message, span, analyzer)) if analyzer else (),
        tuple(command for where, command in intent.locate(message) if own[0].start in where),
        tuple(each.text for each in earlier[-_REPLY_SENTENCES:]),
        tuple(dict.fromkeys([*reply[:_REPLY_SENTENCES], *reply[-_REPLY_SENTENCES:]])),
        _holds_foreign(before, analyzer) or _holds_foreign(exchanges[position], analyzer),
    )


def _clauses(message: str, span: range, analyzer: "Analyzer") -> list[Clause]:
    found = []
    for sentence in analyzer.sentences(message):
        for clause in sentence.clauses:
            if sentence.start + clause.start < span.stop and span.start < sentence.start + clause.end:
                found.append(clause)
    return found or [analyzer.read(message[span.start : span.stop])]


def _holds_foreign(exchange: Exchange, analyzer: "Analyzer | None") -> bool:
    own = sum(len(each.view.replace(QUOTED, "")) + 1 for each in own_sentences(exchange.said, analyzer))
    return exchange.has_foreign or len(" ".join(exchange.said.split())) - own > _DOCUMENT_CHARS


def _follows(text: str, quote: Quote, analyzer: "Analyzer | None") -> bool:
    """A new state may be far in meaning from its news, as "I am single" is from "I'm not with Tom now"."""
    if analyzer is None or keywords.names(text):
        return False
    subject = analyzer.read(text).subject
    return any(each.kind in ("end", "change") and each.subject == subject for each in quote.clauses)


def _is_news(clause: Clause) -> bool:
    return clause.kinds["end"] + clause.kinds["change"] + clause.kinds["event"] > _ENDED


def _is_last(clause: Clause, quote: Quote) -> bool:
    return any(each.rstrip(_EDGE + "؟").endswith(clause.text.rstrip(_EDGE + "؟")) for each in quote.sentences)


def _is_denial(quote: Quote, analyzer: "Analyzer | None") -> bool:
    """A bare "that's wrong", which names no fact: only the model knows which one it is about."""
    views = [plain(each) for each in quote.parts]
    if any(language_of(view)["answers.wrong"].match(view) for view in views):
        return True
    return bool(analyzer and likeness.similarity(analyzer.read(_DENIAL), analyzer.read(quote.text)) > _LIKE_DENIAL)
