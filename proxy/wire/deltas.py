"""Puts a streamed assistant's message together again, as providers want it back in a tool round."""

from dataclasses import dataclass, field
from typing import Any

from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in

_GROWING = ("thinking", "text", "summary")


@dataclass(slots=True)
class StreamedCall:
    """One tool call."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)
    """Such as Gemini's thought signature."""
    position: int | None = None
    """Its number for the client, once the client has heard of it."""

    def whole(self) -> Json:
        function = {"name": self.name, "arguments": "".join(self.arguments)}
        return {"id": self.id, "type": "function", "function": function} | self.extras


class StreamedMessage:
    def __init__(self) -> None:
        self.calls: list[StreamedCall] = []
        self._by_index: dict[int | None, StreamedCall] = {}
        self._texts: dict[str, list[str]] = {}
        self._others: Json = {}

    def add(self, delta: Json) -> None:
        """Adds all of a delta but its tool calls."""
        for name, value in delta.items():
            if not value or name in ("role", "tool_calls"):
                continue
            if isinstance(value, str):
                self._texts.setdefault(name, []).append(value)
            elif isinstance(value, list) and isinstance(blocks := self._others.setdefault(name, []), list):
                for block in as_objects(value):
                    _add_block(blocks, block)
            elif name != "provider_specific_fields":  # LiteLLM's second copy of the same
                self._others[name] = value

    def add_call(self, piece: Json) -> StreamedCall:
        index = as_count(piece.get("index"))
        id_ = as_text(piece.get("id"))
        function = as_object(piece.get("function"))
        name = as_text(function.get("name"))
        arguments = function.get("arguments")
        streamed = self._by_index.get(index)
        if streamed is None or _begins_another(streamed, piece):
            streamed = self._by_index[index] = StreamedCall()
            self.calls.append(streamed)
        streamed.id = streamed.id or id_
        if name != streamed.name:  # some repeat it in every piece
            streamed.name += name
        if arguments:
            streamed.arguments.append(arguments_text(arguments))
        for key, value in piece.items():
            if value and key not in ("index", "id", "function"):
                streamed.extras[key] = value
        return streamed

    def message(self) -> Json:
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        calls = {"tool_calls": [streamed.whole() for streamed in self.calls]} if self.calls else {}
        return {"role": "assistant", "content": None} | self._others | texts | calls


def arguments_text(arguments: Any) -> str:
    """Some servers send an object where a string of JSON belongs."""
    return arguments if isinstance(arguments, str) else dumps(arguments or {}).decode()


def _begins_another(current: StreamedCall, piece: Json) -> bool:
    """Some servers give every call the index 0, or none. Some send each call whole, without an id."""
    function = as_object(piece.get("function"))
    if not function.get("name"):
        return False
    if piece.get("id") and current.id:
        return bool(piece["id"] != current.id)
    if function["name"] == current.name and not function.get("arguments"):
        return False
    if not current.arguments:
        return piece.get("index") is None and not current.id and function["name"] != current.name
    return object_in("".join(current.arguments).encode(errors="replace")) is not None


def _add_block(blocks: list[Json], block: Json) -> None:
    """Thinking blocks and reasoning details come in pieces, of which the last has the signature."""
    last = blocks[-1] if blocks else {}
    growing = next((name for name in _GROWING if isinstance(last.get(name), str)), None)
    same = all(last.get(name) == block.get(name) for name in ("type", "index"))
    if not growing or not same or last.get("signature"):
        blocks.append(dict(block))
        return
    piece = as_text(block.get(growing))
    repeated = block.get("signature") and piece == last[growing]
    text = piece if repeated else last[growing] + piece
    last.update({name: value for name, value in block.items() if value} | {growing: text})
