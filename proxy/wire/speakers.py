"""Who speaks in the user's role: the user, or else a model, a timer or a group of people."""

from collections.abc import Sequence

from prompt_layers.chat import Item
from proxy.wire.api import Call
from proxy.wire.codec import Json, as_objects, as_text
from proxy.wire.markers import Markers


def is_user_speaking(call: Call, markers: Markers) -> bool:
    said = [item for item in call.items if item.role == "user"]
    if not said:
        return True
    # A sub-agent's later messages are written by a model too, and carry no marker.
    if any(item.words is None and markers.is_subagent_task(item.text) for item in said):
        return False
    if _is_heartbeat(_latest_prompt(said, markers), markers):
        return False
    return not (markers.is_from_group(said[-1].text) or _has_several_speakers(call.body))


def without_heartbeat_replies(items: Sequence[Item], markers: Markers) -> list[Item]:
    """Such a reply would otherwise count as the last one of the turn before it, which would then not be recognised."""
    kept = []
    after_heartbeat = False
    for item in items:
        if item.role == "user" and item.words is not None:
            after_heartbeat = False
        elif _is_heartbeat(item, markers):
            after_heartbeat = True
        kept.append(item._replace(words=None) if after_heartbeat else item)
    return kept


def _latest_prompt(said: Sequence[Item], markers: Markers) -> Item:
    """Tools' results and a client's notes may follow it in the user's role."""
    for item in reversed(said):
        if item.words is not None or _is_heartbeat(item, markers):
            return item
    return said[-1]


def _is_heartbeat(item: Item, markers: Markers) -> bool:
    return item.role == "user" and item.words is None and markers.is_heartbeat(item.text)


def _has_several_speakers(body: Json) -> bool:
    names = set()
    for message in as_objects(body.get("messages") or body.get("input")):
        if message.get("role") == "user" and (name := as_text(message.get("name"))):
            names.add(name.casefold())
    return len(names) > 1
