"""The one door to understanding a message. It runs the encoder, so it blocks: call it from a thread."""

from dataclasses import replace

from prompt_layers.language import cutting, features, speech
from prompt_layers.language.analysis import Analysis, Clause, Sentence
from prompt_layers.language.classifiers import classifier
from prompt_layers.language.encoder.model import MOST_TOKENS, Encoder, Encoding
from prompt_layers.language.hash_cache import HashCache
from prompt_layers.language.remarks import lasting_statements
from prompt_layers.language.rules import plain

_MOST_SENTENCES = 16
"""Of a longer message, half of these are read at its start and half at its end."""
_MOST_CLAUSES = 24
_CACHED_CLAUSES = 1_000
"""Each takes about 11 KB."""
_CACHED_CHARS = 1_000
_WORTH_CUTTING = 0.03
_SURELY_SENSITIVE = 0.8


class Analyzer:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._clauses = HashCache[Clause](_CACHED_CLAUSES)
        """By what the encoder was given. Indexing and the review of facts read the same words again."""

    def analyze(self, message: str) -> Analysis:
        if speech.off_the_record(message):
            return Analysis(is_off_the_record=True)
        sentences = self.sentences(message)
        frame = next((clause for each in sentences[-1:] for clause in each.clauses if clause.is_frame), None)
        if frame and frame.kind != "role" and message.rstrip(features.EDGE + "?？\n").endswith(frame.text):
            return Analysis(sentences)  # With nothing after it, "translate that" is about what stands before it.
        begins_role = frame is not None and frame.kind == "role"
        return Analysis(sentences, lasting_statements(message, sentences), begins_role)

    def sentences(self, message: str) -> tuple[Sentence, ...]:
        """The user's own, up to the first clause that opens a fiction or another's text."""
        own = speech.own_sentences(message)
        if len(own) > _MOST_SENTENCES:
            own = [*own[: _MOST_SENTENCES // 2], *own[-_MOST_SENTENCES // 2 :]]
        found: list[Sentence] = []
        for each in own:
            whole, clauses = self._cut(each.text)
            sentence = Sentence(each.text, each.start, whole, tuple(clauses), "\n" in message[: each.start].strip(" "))
            for count, clause in enumerate(clauses, 1):
                if clause.is_frame:
                    return (*found, replace(sentence, text=each.text[: clause.end], clauses=tuple(clauses[:count])))
            found.append(sentence)
        return tuple(found)

    def read(self, text: str) -> Clause:
        """Labels a text as one clause, such as a fact."""
        return self._read(text, features.spelling(text), MOST_TOKENS)

    def read_as_written(self, text: str, most_tokens: int) -> Clause:
        """With its case and punctuation, as search embeds it."""
        return self._read(text, text.strip() or ".", most_tokens)

    def is_sensitive(self, sentence: Clause) -> bool:
        """A sensitive clause counts for little in a long sentence, so one that raises any doubt is cut."""
        if sentence.is_sensitive or 1 - sentence.topics["none"] < _WORTH_CUTTING:
            return sentence.is_sensitive
        return any(1 - clause.topics["none"] > _SURELY_SENSITIVE for clause in self._cut(sentence.text)[1])

    def _read(self, text: str, view: str, most_tokens: int) -> Clause:
        if known := self._clauses.get(view):
            return replace(known, text=text)
        return self._label(text, view, self.encoder.encode(view, most_tokens))

    def _label(self, text: str, view: str, encoding: Encoding) -> Clause:
        clause = labelled(text, encoding)
        # The labels of a longer text depend on how much of it was read.
        if len(view) <= _CACHED_CHARS and len(encoding.spans) < MOST_TOKENS - 2:
            self._clauses.put(view, replace(clause, text=""))
        return clause

    def _cut(self, sentence: str) -> tuple[Clause, list[Clause]]:
        """The sentence as one clause, and as several. A long one is read in parts."""
        view = plain(sentence).rstrip(features.EDGE)
        encoding = self.encoder.encode(view)
        whole = self._label(sentence, view, encoding)
        clauses: list[Clause] = []
        offset = 0
        while True:
            spans = cutting.clause_spans(encoding)
            goes_on = len(encoding.spans) == MOST_TOKENS - 2 and len(spans) > 1 and len(clauses) < _MOST_CLAUSES
            for span in spans[:-1] if goes_on else spans:
                text = sentence[offset + span.start : offset + span.stop]
                clause = whole if len(span) == len(view) else self.read(text)
                clauses.append(replace(clause, text=text, start=offset + span.start))
            if not goes_on:
                return whole, clauses
            offset += spans[-1].start
            encoding = self.encoder.encode(view[offset:])


def labelled(text: str, encoding: Encoding) -> Clause:
    labels = classifier("clause").judge_tokens(features.of_tokens(encoding))
    return Clause(text, 0, features.of_clause(encoding), labels["kind"], labels["subject"], labels["topic"])
