"""Puts a streamed content block together again."""

from proxy.wire.codec import Json, as_objects, as_text, object_in


class StreamedBlock:
    def __init__(self, start: Json, position: int | None) -> None:
        self._start = start
        self.position = position
        """Its index for the client. None if it is hidden."""
        self._pieces: dict[str, list[str]] = {}
        self._citations: list[object] = []

    def add(self, delta: Json) -> None:
        for name, value in delta.items():
            if name == "citation":
                self._citations.append(value)
            elif name != "type" and isinstance(value, str):
                self._pieces.setdefault(name, []).append(value)

    def whole(self) -> Json:
        block = dict(self._start)
        for name, pieces in self._pieces.items():
            text = "".join(pieces)
            if name == "partial_json":
                block["input"] = object_in(text.encode(errors="replace")) or block.get("input") or {}
            else:
                block[name] = as_text(block.get(name)) + text
        if self._citations:
            block["citations"] = [*as_objects(block.get("citations")), *self._citations]
        return block
