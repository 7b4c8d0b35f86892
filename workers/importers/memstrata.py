"""Memstrata's own export. `prompt_layers.operations.export_format` knows its fields; this only finds its parts."""

from dataclasses import dataclass

from workers.importers.fields import Fields

NAME = "Memstrata"


@dataclass(frozen=True, slots=True)
class OwnProfile:
    """Settings, facts and insights: all but the conversations."""

    fields: Fields


@dataclass(frozen=True, slots=True)
class OwnConversation:
    fields: object


def recognises(document: Fields) -> bool:
    return document.get("format") == "memstrata"


def may_hold(item: Fields, document: Fields) -> bool:
    """Whether `document`, of which only the fields before `item` are known, can turn out to be an export of ours."""
    return recognises(document) or ("messages" in item and "history" not in item)
