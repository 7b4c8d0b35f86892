"""Commands in a language that has patterns of its own, in its `rules.toml`."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prompt_layers.language.claims import parse
from prompt_layers.language.clauses import BULLET, Clause, Start, as_sentence, past_opener, split, starts, trim
from prompt_layers.language.commands import Command, Forget, Remember, Unsaved
from prompt_layers.language.keywords import keys_named
from prompt_layers.language.remainder import is_request, other_sentences
from prompt_layers.language.rules import Language, Languages, RuleName, cued, language_of, plain
from prompt_layers.language.speech import Sentence
from prompt_layers.language.words import names_code
from prompt_layers.limits import FACT_CHARS, MESSAGE_CHARS
from prompt_layers.records import FactKind

_WORD = re.compile(r"\w")
_LINE = re.compile(r"(?<=\n)[ \t]*\S[^\n]*")

_VERBS: tuple[RuleName, ...] = (
    "intent.forget_all",
    "intent.forget",
    "intent.pointer",
    "intent.remember",
    "intent.standing",
    "intent.rule",
)


@dataclass(frozen=True, slots=True)
class _Command:
    verb: RuleName
    start: Start
    match: re.Match[str]

    def marked(self, group: str) -> bool:
        return self.match.groupdict().get(group) is not None

    def leaves(self, start: Start) -> bool:
        """A body that runs to the sentence's end yields to a later command; the command's own words do not."""
        if self.marked("body") and self.match.end("body") == len(self.match.string):
            return start.pause > self.match.start("body")
        return start.at >= self.match.end()

    def body(self, sentence: Sentence, end: int | None = None) -> Clause:
        first, last = self.match.span("body") if self.marked("body") else (0, 0)
        return Clause(sentence.text, sentence.view)[first : last if end is None else min(last, end)]


@dataclass(frozen=True, slots=True)
class RuleReading:
    """One sentence of a message, read in one language."""

    message: str
    said: Sequence[Sentence]
    at: int
    language: Language
    languages: Languages | None

    @property
    def sentence(self) -> Sentence:
        return self.said[self.at]

    def instructions(self) -> Iterator[tuple[range, Command]]:
        commands = self._commands()
        for command, after in zip(commands, [*commands[1:], None], strict=False):
            body = command.body(self.sentence, after.start.pause if after else None)
            if command.verb == "intent.pointer":
                yield from self._pointed_at(command)
            elif command.verb in ("intent.forget", "intent.forget_all"):
                yield from self._forgotten(command, body)
            else:
                yield from self._stated(command, body, last=after is None)

    def _commands(self) -> list[_Command]:
        view, found = self.sentence.view, list[_Command]()
        for start in starts(view, self.language):
            if self.language["speech.reported"].search(view[: start.at]):
                break
            if found and not found[-1].leaves(start):
                continue
            if command := self._command_at(start, after_another=bool(found)):
                found.append(command)
        return found

    def _command_at(self, start: Start, *, after_another: bool) -> _Command | None:
        view = self.sentence.view
        for verb in _VERBS:
            if verb == "intent.rule" and start.pause:
                leans = self.language["speech.condition"].search(view[: start.at])
                if leans or (after_another and not start.joined):
                    continue
            for match in self.language[verb].matches(view, start.at):
                if self._holds(command := _Command(verb, start, match)):
                    return command
        return None

    def _holds(self, command: _Command) -> bool:
        language, whole = self.language, command.body(self.sentence)
        if command.verb == "intent.forget_all":
            return True
        if command.verb == "intent.pointer":
            return command.start.pause == 0 or command.marked("ahead")
        body, asks = trim(whole, language) if command.verb == "intent.forget" else self._trim(self._past_lead(whole))
        body = body.unquoted()
        # Chinese words "forget where I live" as a question, but for the question mark.
        if asks and command.verb == "intent.forget" and self.sentence.view[-1] not in "?？":
            asks = not keys_named(body.text, self.languages)
        if not _WORD.search(body.view) or (asks and not command.marked("polite")):
            return False
        if command.marked("alone") and (len(self.said) > 1 or command.start.pause):
            return False
        if command.verb == "intent.forget":
            if language["intent.computer"].search(self.sentence.view[command.start.at :]):
                return False
            return not (
                language["intent.idiom"].search(whole.view) or (command.marked("named") and body.text.islower())
            )
        may_be_one_off = language["intent.may_be_one_off"].match(self.sentence.view, command.start.at)
        if may_be_one_off and names_code(body.text):
            return False
        if (may_be_one_off or command.verb != "intent.remember") and language["intent.this_once"].search(body.view):
            return False
        if command.verb == "intent.standing" and self._is_of_the_world(body):
            return False
        return not (language["intent.not_a_fact"].match(body.view) or language["clauses.question"].search(body.view))

    def _is_of_the_world(self, body: Clause) -> bool:
        language = self.language
        is_wish = language["intent.order"].match(body.view) or parse(body.text, self.languages).key
        return not is_wish and bool(language["intent.of_the_world"].match(body.view))

    def _forgotten(self, command: _Command, body: Clause) -> Iterator[tuple[range, Forget]]:
        view, language = self.sentence.view, self.language
        span = range(self.sentence.start, self.sentence.end)
        request = self._request_in(body)
        remark = language["intent.remark"].search(body[:request].view, 1)
        end = remark.start() if remark else request
        rest = "" if end is None else body.view[end:]
        body = body[:end]
        targets = list(self._targets(body))
        # The command's own words, without its target.
        frame = view[command.start.at :].replace(rest, " ", 1).replace(trim(body, language)[0].view, " ", 1)
        before = self.sentence.text[: command.start.pause]
        asks = request is not None or bool(before and is_request(before, self.languages))
        alone = not asks and not remark and not other_sentences(before, (), self.languages)
        for target in targets:
            # Only a statement in a sentence of its own is as clear as naming the memory.
            states = bool(language["clauses.subject"].match(plain(target)) or parse(target, self.languages).key)
            states = states or bool(
                keys_named(target, self.languages) and not language["clauses.personal"].match(plain(target))
            )
            explicit = not target or bool(language["intent.explicit"].search(frame)) or (states and not asks)
            explicit = explicit or (not asks and not alone)
            broad = (
                bool(language["intent.broad"].search(frame)) if target else not language["intent.pointed"].search(frame)
            )
            yield span, Forget(target, self.message[span.start : span.stop], broad, explicit, alone)

    def _request_in(self, body: Clause) -> int | None:
        """Where a question or a task follows the target, with or without a question mark."""
        language = self.language
        if found := language["clauses.request"].search(body.view, 1) or language["intent.run_on"].search(body.view):
            return found.start()
        for start in starts(body.view, language)[1:]:
            rest = body.view[start.at :]
            # "Forget my name, where I live and what I do" only goes on.
            names_more = language["clauses.personal"].match(rest.partition(" ")[2])
            if not start.joined and not names_more and is_request(rest, self.languages):
                return start.pause
        return None

    def _targets(self, body: Clause) -> Iterator[str]:
        body, start = trim(body, self.language)[0].unquoted(), 0
        for joint in self.language["intent.next_target"].finditer(body.view):
            yield body.text[start : joint.start()]
            start = joint.end()
        yield body.text[start:]

    def _past_lead(self, body: Clause) -> Clause:
        for _ in range(5):
            if not (lead := self.language["intent.lead"].match(body.view)):
                break
            body = body[lead.end() :]
        return body

    def _trim(self, body: Clause) -> tuple[Clause, bool]:
        """The order in "whenever I ask for code, show me the tests" is no request of the moment, so it stays."""
        order = self.language["intent.order"]
        request = self.language["clauses.request"].search(body.view, 1)
        if request and order.match(body.view) and not order.match(body.view[: request.start()]):
            return trim(body, self.language, past=request.end())
        return trim(body, self.language)

    def _stated(self, command: _Command, body: Clause, *, last: bool) -> Iterator[tuple[range, Remember]]:
        """What the sentence itself asks to keep, and the sentences that go on from it."""
        facts = self._facts(self._past_lead(body), instruction=command.verb == "intent.rule")
        end = self.sentence.end
        listing = self.sentence.view[: command.match.start("body")].rstrip().endswith((":", "："))
        for sentence in self.said[self.at + 1 :] if last and facts else ():
            clause = Clause(sentence.text, sentence.view)
            if cued(sentence.view, self.languages) or trim(clause, self.language)[1]:
                break
            if self.language["clauses.follows"].match(sentence.view) and len(clause.text) < 120:
                more = as_sentence(trim(clause, self.language)[0], self.language)
                facts[-1] = (facts[-1][0] + self.language.space + more, facts[-1][1])
            elif self.message[end - 1] == "；" or (listing and self._is_personal(sentence)):
                facts += self._item(sentence)
            else:
                break
            end = sentence.end
        yield from self._quoted(facts, self.sentence.start, end)

    def _pointed_at(self, command: _Command) -> Iterator[tuple[range, Remember | Unsaved]]:
        """A bare "Remember that." means the sentence before it; "Remember this:" means those after it."""
        before = self.said[self.at - 1] if self.at and not command.marked("ahead") else None
        if before and not self.message[before.end : self.sentence.start].strip() and (facts := self._item(before)):
            if not self._holds_command(self.at - 1):
                yield from self._quoted(facts, before.start, self.sentence.end)
            return
        yield from self._listed(command)

    def _holds_command(self, at: int) -> bool:
        sentence = self.said[at]
        spoken = cued(sentence.view, self.languages)
        return any(replace(self, said=[sentence], at=0, language=each)._commands() for each in spoken)

    def _listed(self, command: _Command) -> Iterator[tuple[range, Remember | Unsaved]]:
        """The items after the command. One under a bullet that is no fact does not end the list."""
        items: list[tuple[Sentence, list[tuple[str, FactKind]]]] = []
        end, bulleted, after_bullet = self.sentence.end, False, False
        for sentence in self.said[self.at + 1 :]:
            gap = self.message[end : sentence.start]
            bullet = bool(BULLET.match(sentence.view)) or (after_bullet and "\n" not in gap)
            is_apart = gap.count("\n") > 1 and not self.language["intent.profile_line"].match(sentence.view)
            if items and not bullet and (is_apart or (bulleted and "\n" in gap)):
                break
            after_bullet = bool(BULLET.fullmatch(sentence.view))
            if not after_bullet:
                facts = self._item(sentence)
                in_line = bulleted or (command.marked("ahead") and "\n" in gap and self._goes_on(sentence))
                if not (bullet or command.marked("ahead") or self._is_personal(sentence)):
                    break
                if not (facts or bullet or in_line):
                    break
                items.append((sentence, facts))
            end, bulleted = sentence.end, bulleted or bullet
        span = range(self.sentence.start, end)
        for sentence, facts in items:
            # A list would not fit the quote of each of its facts.
            quote = (
                sentence.text if len(items) > 1 and sentence.text in self.message else self.message[span.start : end]
            )
            yield from ((span, Remember(text, kind, quote)) for text, kind in facts)
            if not facts:
                yield span, Unsaved(sentence.text, quote)
        yield from ((span, Unsaved(line, line)) for line in self._unread_items([each for each, _ in items]))

    def _unread_items(self, read: Sequence[Sentence]) -> Iterator[str]:
        """The list's lines that are not among the user's own sentences: past their limit, or taken for code."""
        starts = [each.start for each in read]
        for line in _LINE.finditer(self.message, self.sentence.end, MESSAGE_CHARS):
            text = line.group().strip()
            is_read = bisect_left(starts, line.start()) < bisect_left(starts, line.end())
            if not is_read and not BULLET.match(plain(text)):
                return
            if not is_read:
                yield text[:FACT_CHARS]

    def _goes_on(self, sentence: Sentence) -> bool:
        """Another line follows it at once."""
        rest = self.message[sentence.end :].lstrip(" \t\r")
        return rest.startswith("\n") and bool(rest[1:].partition("\n")[0].strip())

    def _is_personal(self, sentence: Sentence) -> bool:
        at = past_opener(sentence.view, 0, self.language)
        return bool(self.language["clauses.personal"].match(sentence.view, at) or BULLET.match(sentence.view))

    def _item(self, sentence: Sentence) -> list[tuple[str, FactKind]]:
        """A whole sentence as something to keep, unless it is a question or a task."""
        bullet = BULLET.match(sentence.view)
        at = past_opener(sentence.view, bullet.end() if bullet else 0, self.language)
        clause = Clause(sentence.text, sentence.view)[at:]
        task = self.language["clauses.task"].match(clause.view) and not self.language["intent.order"].match(clause.view)
        trimmed, asks = self._trim(clause)
        if asks or task or (not bullet and self.language["intent.not_a_fact"].match(trimmed.view)):
            return []
        return self._facts(clause, instruction=False)

    def _facts(self, body: Clause, *, instruction: bool) -> list[tuple[str, FactKind]]:
        body = self._trim(body)[0].unquoted()
        if not body.view:
            return []
        language = self.language if self.language.letters.search(body.view) else language_of(body.view, self.languages)
        if instruction:
            return [(as_sentence(body, language), "instruction")]
        return [
            (as_sentence(part, language), "instruction" if language["intent.order"].match(part.view) else "fact")
            for part in split(body, language)
            if part.view
        ]

    def _quoted(self, facts: list[tuple[str, FactKind]], start: int, end: int) -> Iterator[tuple[range, Remember]]:
        return ((range(start, end), Remember(text, kind, self.message[start:end])) for text, kind in facts)
