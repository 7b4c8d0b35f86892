"""Commands in a language that has a phrasebook. The patterns here are the same for all of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prompt_layers.language import phrase_clauses as grammar
from prompt_layers.language.clauses import BULLET, Clause
from prompt_layers.language.commands import Command, Forget, Remember, Unsaved
from prompt_layers.language.phrase_clauses import Body
from prompt_layers.language.phrasebooks import ListName, Phrasebook
from prompt_layers.language.rules import QUOTED
from prompt_layers.language.speech import Sentence
from prompt_layers.language.words import names_code
from prompt_layers.records import FactKind

Facts = list[tuple[str, FactKind]]

_COMPUTER = re.compile(r"(?<![a-z])(?:data ?frame|df\d?|tensor\w*|cache|buffer|array|gpu|ram|cuda|heap)(?![a-z])")
_COLONS = (":", "：")
_NAME_WORDS = 3
_NAME_CHARS = 30
_LONGEST_SENTENCE = 1_000


@dataclass(frozen=True, slots=True)
class PhraseReading:
    """One sentence of a message, read with one phrasebook."""

    message: str
    said: Sequence[Sentence]
    at: int
    book: Phrasebook

    @property
    def sentence(self) -> Sentence:
        return self.said[self.at]

    def instructions(self) -> Iterator[tuple[range, Command]]:
        if len(self.sentence.view) > _LONGEST_SENTENCE or self._is_handed_over():
            return
        whole = grammar.clause_of(self.sentence)
        span = range(self.sentence.start, self.sentence.end)
        quote = self.message[span.start : span.stop]
        if self._only_points(whole):
            yield from self._pointed_at()
            return
        for start in grammar.starts(whole):
            before, clause = whole[:start], whole[start:]
            if self.book["not_own"].search(before.view) or before.view.rstrip().endswith(_COLONS):
                return
            if facts := self._to_remember(before, clause) or self._standing(before, clause):
                yield from ((span, Remember(text, kind, quote)) for text, kind in facts)
                return
            if forgets := self._to_forget(before, clause, quote):
                yield from ((span, forget) for forget in forgets)
                return

    def _is_handed_over(self) -> bool:
        """An earlier sentence begins a text to translate, a role play or the like."""
        return any(self.book["not_own"].search(each.view) for each in self.said[: self.at])

    def _only_points(self, whole: Clause) -> bool:
        """As "Remember that." and "Remember:" do."""
        book = self.book
        view = book["please"].blank(whole.stripped().view)
        if grammar.has_question_mark(whole) and not book["can_you"].search(view):
            return False
        if not book["remember"].search(view) and not book["remember"].enclosed(view):
            return False
        inside = book["remember"].enclosed(view)
        rest = view[inside] if inside else book["remember"].blank(view)
        return grammar.holds_only(rest, book, "this", "me", "stop")

    def _pointed_at(self) -> Iterator[tuple[range, Command]]:
        """The sentence before the command, or else the list after it."""
        if self.at and not self.sentence.view.endswith(_COLONS):
            before = self.said[self.at - 1]
            clause = grammar.clause_of(before)
            if grammar.is_statement(clause.view, self.book) and not self.book["remember"].search(clause.view):
                quote = self.message[before.start : self.sentence.end]
                span = range(before.start, self.sentence.end)
                yield from ((span, Remember(text, kind, quote)) for text, kind in self._item(clause))
                return
        items = self._list_items()
        span = range(self.sentence.start, items[-1].end if items else self.sentence.end)
        for item in items:
            quote = self.message[item.start : item.end]
            facts = self._item(grammar.clause_of(item))
            yield from ((span, Remember(text, kind, quote)) for text, kind in facts)
            if not facts:
                yield span, Unsaved(item.text, quote)

    def _list_items(self) -> list[Sentence]:
        items: list[Sentence] = []
        end = self.sentence.end
        bulleted = False
        for sentence in self.said[self.at + 1 :]:
            breaks = self.message[end : sentence.start].count("\n")
            in_list = bool(BULLET.match(sentence.view)) or (bulleted and not breaks)
            if not in_list:
                is_announced = self.sentence.view.endswith(_COLONS) or grammar.is_personal(sentence.view, self.book)
                has_ended = bool(items) and (bulleted or breaks > 1)
                if has_ended or not is_announced or not self._item(grammar.clause_of(sentence)):
                    break
            if not BULLET.fullmatch(sentence.view):
                items.append(sentence)
            end = sentence.end
            bulleted = bulleted or in_list
        return items

    def _item(self, clause: Clause) -> Facts:
        bullet = BULLET.match(clause.view)
        clause = clause[bullet.end() if bullet else 0 :]
        is_task = grammar.is_request(clause.view, self.book) and not grammar.is_order(clause.view, self.book)
        if is_task or grammar.has_question_mark(clause):
            return []
        return self._facts(Body(grammar.trimmed(clause, self.book)))

    def _to_remember(self, before: Clause, clause: Clause) -> Facts:
        book = self.book
        names: tuple[ListName, ...] = ("remember", "note")
        for name in names:
            body = grammar.body_of(clause, book[name], book)
            if body is None:
                continue
            if grammar.holds_only(body.clause.view, book, "this"):
                body = Body(grammar.trimmed(before, book))
            view = body.clause.view
            if book["no_fact"].search(view) or grammar.is_question(view, book):
                continue
            if name == "note":
                is_fact = grammar.is_personal(view, book) and not names_code(body.clause.text)
            else:
                is_led = body.after_that and (not book.that_leads_to_dos or grammar.is_statement(view, book))
                is_fact = is_led or body.after_colon or grammar.is_personal(view, book)
            if is_fact or (name == "remember" and grammar.is_order(view, book)):
                return self._facts(body)
        return self._said_before_the_verb(clause)

    def _said_before_the_verb(self, clause: Clause) -> Facts:
        """As in "i am vegan remember that", which has no comma."""
        book = self.book
        verb = book["remember"].search(book["please"].blank(clause.view), 1)
        if not verb or grammar.has_question_mark(clause) or book["not_own"].search(clause.view):
            return []
        rest = clause[verb.end() :].stripped().view
        stated = grammar.trimmed(clause[: verb.start()], book)
        is_pointer = book["this"].leading(rest) and grammar.holds_only(rest, book, "this")
        is_whole = len(stated.view.split()) > 2 and not book["not"].trailing(stated.view)
        return self._facts(Body(stated)) if is_pointer and is_whole and grammar.is_personal(stated.view, book) else []

    def _standing(self, before: Clause, clause: Clause) -> Facts:
        book = self.book
        clause, _ = grammar.without_request(clause, book, unpunctuated=False)
        is_polite = book["can_you"].search(clause.view)
        if grammar.has_question_mark(clause) and not is_polite:
            return []
        clause = grammar.trimmed(clause, book)
        from_now = book["from_now"].search(clause.view)
        opens = bool(from_now and from_now.start() == 0)
        if from_now:
            rest = clause[from_now.end() + (book.spaced and not opens) :]
            clause = grammar.trimmed(clause[: from_now.start()] + rest, book)
        view = clause.view
        if book["idioms"].search(view) or book["not_own"].search(view) or book["asking"].leading(view):
            return []
        is_lasting = from_now or (book["always"].search(view) and not names_code(clause.text))
        if self._gives_name(view):
            return [(grammar.as_sentence(clause, book), "instruction")]
        if is_lasting and grammar.is_order(view, book):
            # What precedes the order may be its condition: "if you do not know, always say so".
            stands_alone = grammar.holds_only(before.view, book, "yes") or grammar.is_personal(before.view, book)
            order = clause if stands_alone else before + clause
            return [(grammar.as_sentence(order, book), "instruction")]
        is_task = book["tasks"].leading(view) or (is_polite and book["orders"].search(view))
        if opens and (is_task or book["replies"].search(view)):
            return [(grammar.as_sentence(clause, book), "instruction")]
        if opens and grammar.is_personal(view, book) and not book["remember"].search(view):
            return [(grammar.as_sentence(clause, book), "instruction" if book["orders"].search(view) else "fact")]
        return []

    def _gives_name(self, view: str) -> bool:
        book = self.book
        view = book["please"].blank(view)
        verb = book["call_me"].leading(view)
        inside = book["call_me"].enclosed(view) or (slice(verb.end(), None) if verb else None)
        name = view[inside].strip(" ,") if inside else ""
        if not name or len(name.split()) > _NAME_WORDS or len(name) > _NAME_CHARS or re.search(r"\d", name):
            return False
        is_common = book.spaced and (book["stop"].leading(name) or book["my"].leading(name))
        return not is_common and not book["no_name"].search(name) and not book["not"].trailing(name)

    def _facts(self, body: Body) -> Facts:
        book = self.book
        return [
            (grammar.as_sentence(part, book), "instruction" if grammar.is_order(part.view, book) else "fact")
            for part in grammar.statements(body, book)
            if not grammar.holds_only(part.view, book, "this", "stop")
        ]

    def _to_forget(self, before: Clause, clause: Clause, quote: str) -> list[Forget]:
        book = self.book
        names_memory = bool(book["memory"].search(clause.view))
        body, is_certain = self._forgotten_body(clause, names_memory=names_memory)
        if body is None or book["not_own"].search(clause.view) or book["idioms"].search(body.clause.view + body.rest):
            return []
        view = body.clause.view
        if _COMPUTER.search(view) and not grammar.is_personal(view, book):
            return []
        asks = bool(body.rest) or grammar.is_request(before.view, book)
        alone = is_certain and not asks and grammar.holds_only(before.view, book, "yes", "and")
        if (topic := grammar.topic_of(body.clause, book)) is not None:
            if grammar.holds_only(topic.view, book, "me", "i"):
                return [Forget("", quote, broad=True, alone=alone)] if topic.view else []
            if grammar.holds_only(topic.view, book, "this") or book["not"].trailing(topic.view):
                return []
            # The words around a declined topic tell its language to what looks for its other cases.
            target = body.clause if book["cases"].phrases else grammar.without_articles(topic, book)
            return [Forget(target.text, quote, broad=True, alone=alone)]
        if grammar.holds_only(view, book, "this", "stop"):
            return [Forget("", quote, alone=alone)] if names_memory else []
        if book["not"].leading(view) and not body.after_that:
            return []
        is_led = body.after_that and (not book.that_leads_to_dos or grammar.is_statement(view, book))
        if is_led or grammar.is_personal(view, book):
            explicit = names_memory or not asks
            parts = grammar.statements(body, book)
            # "Forget that I row, I never did" may be meant either way.
            alone = alone and (is_led or not book["not"].trailing(view))
            return [Forget(part.text, quote, explicit=explicit, alone=alone) for part in parts if part.view]
        target = grammar.without_articles(body.clause, book)
        is_name = len(self.said) == 1 and alone and (target.text.istitle() or QUOTED in target.view)
        is_named = names_memory or is_name or book["my"].search(view)
        if not is_certain or not is_named or body.after_that or book["not"].search(view):
            return []
        return [Forget(target.text, quote, explicit=names_memory, alone=alone)]

    def _forgotten_body(self, clause: Clause, *, names_memory: bool) -> tuple[Body | None, bool]:
        """Also whether the verb can only be a command: "olvide" may be "I forgot", typed without its accent."""
        book = self.book
        if book["remember"].search(book["please"].blank(clause.view)):
            return None, False
        clause = Clause(clause.text, book["memory"].blank(clause.view))
        body = grammar.body_of(clause, book["forget"], book, may_go_on=False)
        if body is None:
            deleted = grammar.body_of(clause, book["delete"], book, may_go_on=False)
            body = deleted if deleted and (names_memory or book["known"].search(deleted.clause.view)) else None
        if body is not None:
            return body, True
        body = grammar.body_of(clause, book["maybe_forget"], book, may_go_on=False)
        return body, names_memory or bool(book.spaced and book["please"].search(clause.view))
