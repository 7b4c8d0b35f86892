"""Reading the content blocks of a Messages request or reply."""

from collections.abc import Iterable

from proxy.wire.codec import Json, as_object, as_objects, as_text, dumps
from proxy.wire.content import MEDIA_TOKENS


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def blocks_of(content: object) -> list[Json]:
    if isinstance(content, str):
        return [text_block(content)] if content else []
    return as_objects(content)


def of_type(blocks: Iterable[Json], kind: str) -> list[Json]:
    return [block for block in blocks if block.get("type") == kind]


def texts_of(blocks: Iterable[Json]) -> list[str]:
    return [as_text(block.get("text")) for block in of_type(blocks, "text")]


def reply_text(blocks: Iterable[Json]) -> str:
    """Citations split a sentence into adjacent blocks. Text after any other block begins a new paragraph."""
    pieces: list[str] = []
    parted = False
    for block in blocks:
        if block.get("type") != "text":
            parted = True
        elif text := as_text(block.get("text")):
            if parted and pieces and not pieces[-1][-1].isspace() and not text[0].isspace():
                pieces.append("\n\n")
            pieces.append(text)
            parted = False
    return "".join(pieces)


def measure(blocks: Iterable[Json]) -> tuple[str, int]:
    """All the text that the model reads in them, and an estimate of the tokens of the rest."""
    texts = []
    extra_tokens = 0
    for block in flattened(blocks):
        source = as_object(block.get("source"))
        if "text" in block or "thinking" in block:
            texts.append(as_text(block.get("text") or block.get("thinking")))
        elif "input" in block:
            texts.append(as_text(block.get("name")) + dumps(block["input"]).decode())
        elif source.get("type") == "text":
            texts.append(as_text(source.get("data")))
        elif source:
            extra_tokens += MEDIA_TOKENS
    return "\n".join(texts), extra_tokens


def flattened(blocks: Iterable[Json]) -> list[Json]:
    """The blocks and those inside them, such as a tool result's."""
    found = list(blocks)
    for block in found:  # it grows meanwhile
        found += blocks_of(block.get("content") or as_object(block.get("source")).get("content"))
    return found
