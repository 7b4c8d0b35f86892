"""The one door to understanding a message. It runs the encoder, so it blocks: call it from a thread."""

from dataclasses import replace

from prompt_layers.language import cutting, features, speech
from prompt_layers.language.analysis import Analysis, Clause, Sentence
from prompt_layers.language.classifiers import classifier
from prompt_layers.language.encoder.model import MOST_TOKENS, Encoder, Encoding
from prompt_layers.language.remarks import lasting_statements
from prompt_layers.language.rules import plain

_MOST_SENTENCES = 16
"""Of a longer message, half of these are read at its start and half at its end."""
_MOST_CLAUSES = 24
_FRAME = 0.6


class Analyzer:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def analyze(self, message: str) -> Analysis:
        if speech.off_the_record(message):
            return Analysis()
        own = speech.own_sentences(message)
        if len(own) > _MOST_SENTENCES:
            own = [*own[: _MOST_SENTENCES // 2], *own[-_MOST_SENTENCES // 2 :]]
        sentences = []
        frame = None
        for each in own:
            clauses = self._clauses(each.text)
            frame = next((clause for clause in clauses if _is_frame(clause)), None)
            if frame:
                text = each.text[: frame.end]
                sentences.append(Sentence(text, each.start, tuple(c for c in clauses if c.start <= frame.start)))
                break
            sentences.append(Sentence(each.text, each.start, tuple(clauses)))
        begins_role = frame is not None and frame.kind == "role"
        # With nothing after it, "translate that" is about what stands before it.
        points_back = frame is not None and not begins_role and message.rstrip(features.EDGE + "?？\n").endswith(frame.text)
        statements = () if points_back else lasting_statements(message, sentences)
        return Analysis(tuple(sentences), statements, begins_role)

    def read(self, text: str) -> Clause:
        """Labels a text as one clause, such as a fact."""
        return _labelled(text, self.encoder.encode(features.spelling(text)))

    def _clauses(self, sentence: str) -> list[Clause]:
        clauses: list[Clause] = []
        view = plain(sentence).rstrip(features.EDGE)
        offset = 0
        while offset < len(view) and len(clauses) < _MOST_CLAUSES:
            encoding = self.encoder.encode(view[offset:])
            spans = cutting.clause_spans(encoding)
            is_cut_short = len(encoding.spans) == MOST_TOKENS - 2 and len(spans) > 1
            for span in spans[:-1] if is_cut_short else spans:
                start = offset + span.start
                text = sentence[start : offset + span.stop]
                is_whole = len(span) == len(encoding.text)
                clauses.append(replace(_labelled(text, encoding) if is_whole else self.read(text), start=start))
            offset = offset + spans[-1].start if is_cut_short else len(view)
        return clauses


def _labelled(text: str, encoding: Encoding) -> Clause:
    row = features.of_clause(encoding)
    kinds = classifier("kind").judge(row)
    subjects = classifier("subject").judge(row)
    topics = classifier("sensitive").judge(row)
    return Clause(text, 0, encoding.vector, row, kinds, subjects, topics)


def _is_frame(clause: Clause) -> bool:
    return clause.kinds["frame"] + clause.kinds["role"] > _FRAME
