"""A file as the UTF-8 that the JSON parser needs, whichever way it was saved."""

import codecs
import json
import re

# An escaped backslash and a whole pair are matched too, so that their halves are not taken for lone ones.
_SURROGATE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<lone>u[dD][89a-fA-F]\w\w))")
_OPEN_ESCAPE = re.compile(rb"(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?\Z")
_SIGNATURES = {
    b"\x1f\x8b": "a gzip archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"%PDF": "a PDF document",
    b"SQLite format": "an SQLite database",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


class NotJson(Exception):
    """The message says what the file is instead."""


class Decoder:
    def __init__(self) -> None:
        self._decoder: codecs.IncrementalDecoder | None = None
        self._held = b""
        self.started = False
        """Something other than white space was seen."""

    def decode(self, chunk: bytes) -> bytes:
        """Raises `NotJson`, or `UnicodeDecodeError` further into the file."""
        if self._decoder is None:
            if kind := next((kind for signature, kind in _SIGNATURES.items() if chunk.startswith(signature)), None):
                raise NotJson(kind)
            self._decoder = codecs.getincrementaldecoder(json.detect_encoding(chunk))()
            self._check_start(chunk.decode(json.detect_encoding(chunk), "replace"))
        # Whatever is held back at the end of the file lies in an unfinished string, which is reported as a cut.
        text = self._decoder.decode(chunk)
        self._check_start(text)
        return self._without_lone_surrogates(self._held + text.encode())

    def _check_start(self, text: str) -> None:
        if not self.started and (first := text.lstrip()[:1]):
            if first not in "[{":
                raise NotJson("a web page or XML" if first == "<" else "some other kind of file")
            self.started = True

    def _without_lone_surrogates(self, data: bytes) -> bytes:
        """Half an emoji is legal JSON, but the parser would fail on it or swallow the next character."""
        cut = len(data)
        if escape := _OPEN_ESCAPE.search(data, max(cut - 11, 0)):
            cut = escape.start()
            # An odd run of backslashes before the cut would part an escaped backslash.
            cut -= (cut - len(data[:cut].rstrip(b"\\"))) % 2
        data, self._held = data[:cut], data[cut:]
        if b"\\ud" not in data and b"\\uD" not in data:
            return data
        return _SURROGATE.sub(lambda match: rb"\ufffd" if match["lone"] else match.group(), data)
