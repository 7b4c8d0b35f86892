"""The tools of a Responses request as the flat list of functions that Chat Completions has."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from proxy.wire.codec import Json, as_objects, as_text
from proxy.wire.content import paragraphs

_NAME_CHARS = 64


@dataclass(frozen=True, slots=True)
class DeclaredTool:
    definition: Json
    namespace: str = ""

    @property
    def name(self) -> str:
        return as_text(self.definition.get("name"))

    @property
    def chat_name(self) -> str:
        return flat_name(self.namespace, self.name)


def declared_tools(body: Json) -> Iterator[DeclaredTool]:
    """Those in `tools` and in `additional_tools` items, with each namespace replaced by its members."""
    tools = as_objects(body.get("tools"))
    for item in as_objects(body.get("input")):
        if item.get("type") == "additional_tools":
            tools += as_objects(item.get("tools"))
    for tool in tools:
        if tool.get("type") != "namespace":
            yield DeclaredTool(tool)
            continue
        for member in as_objects(tool.get("tools")):
            description = paragraphs(as_text(tool.get("description")), as_text(member.get("description")))
            yield DeclaredTool(member | {"description": description}, as_text(tool.get("name")))


def flat_name(namespace: str, name: str) -> str:
    if not namespace:
        return name
    joined = f"{namespace}__{name}"
    if len(joined) <= _NAME_CHARS:
        return joined
    checksum = f"t{zlib.crc32(joined.encode(errors='replace')):08x}_"
    return checksum + joined[len(checksum) - _NAME_CHARS :]
