"""ChatGPT's `conversations.json`."""

import json
import re
from collections.abc import Iterator

from workers.importers.fields import (
    Fields,
    branch,
    fields_of,
    id_of,
    is_set,
    keyword_of,
    list_of,
    text_of,
    time_of,
    title_of,
)
from workers.importers.history import PastConversation, PastMessage, SavedMemory, Skipped, conversation

NAME = "ChatGPT"

_SPOKEN = ("", "text", "multimodal_text")
_MARKER = re.compile("( ?)\ue200([^\ue200\ue201]*+)\ue201")
_ENTITY = re.compile('entity\ue202\\["[^"]*+", ?"([^"]*+)"')
_LEFT_OVER = re.compile("[\ue200-\ue206]|【\\d{1,6}(?::\\d{1,6})?†[^】]{0,200}】")
_LISTED_MEMORY = re.compile(r"^\d+\. \[(\d{4}-\d\d-\d\d)\]\. (.+)$", re.MULTILINE)
_FORGET = re.compile(r"(?:please )?(?:forget|забыть|забудь)\b(?: that| about|,? что)?|忘记|忘掉", re.IGNORECASE)


def recognises(item: Fields) -> bool:
    """Other products have a `mapping` too, with messages of another shape."""
    nodes = fields_of(item.get("mapping")).values()
    if messages := [message for node in nodes if (message := fields_of(fields_of(node).get("message")))]:
        return any("author" in message for message in messages)
    return "mapping" in item or "current_node" in item


def read(item: Fields) -> PastConversation | Skipped:
    if is_set(item.get("is_do_not_remember")):
        return Skipped("marked in ChatGPT as not to be remembered")
    messages: list[PastMessage] = []
    memories: list[SavedMemory] = []
    asked: str | None = None
    for node_id, message in _kept_branch(item):
        role = keyword_of(fields_of(message.get("author")).get("role"))
        content = fields_of(message.get("content"))
        at = time_of(message.get("create_time"))
        if role == "assistant" and keyword_of(message.get("recipient")) == "bio":
            memories += _saved(_text(content), at or (messages[-1].created_at if messages else None), asked)
        elif content.get("content_type") == "model_editable_context":
            listed = _LISTED_MEMORY.findall(text_of(content.get("model_set_context")))
            memories += [SavedMemory(text.strip(), time_of(day)) for day, text in listed]
        elif role == "user" and _is_shown(message):
            messages.append(PastMessage(id_of(message.get("id"), node_id), "user", _text(content), at))
            asked = messages[-1].id
        elif role == "assistant" and _is_shown(message):
            text = _without_citations(_text(content))
            messages.append(PastMessage(id_of(message.get("id"), node_id), "assistant", text, at))
    given_id = id_of(item.get("conversation_id"), item.get("id"))
    title = title_of(item.get("title"))
    return conversation(given_id, title, time_of(item.get("create_time")), messages, memories, _scope(item))


def _scope(item: Fields) -> str:
    """Only a project whose memory is kept apart has one. ChatGPT draws on other projects' chats everywhere."""
    if not keyword_of(item.get("memory_scope")).startswith("project"):
        return ""
    return id_of(item.get("gizmo_id"), item.get("conversation_template_id")) or "project"


def _kept_branch(item: Fields) -> Iterator[tuple[str, Fields]]:
    """Edits and regenerations leave other branches, which the user turned down."""
    nodes = {name: fields_of(node) for name, node in fields_of(item.get("mapping")).items()}
    messages = {name: fields_of(node.get("message")) for name, node in nodes.items()}
    by_child = {id_of(child): name for name, node in nodes.items() for child in list_of(node.get("children"))}
    parents = {name: id_of(node.get("parent"), by_child.get(name)) for name, node in nodes.items()}
    times = {name: time_of(message.get("create_time")) for name, message in messages.items()}
    return ((name, messages[name]) for name in branch(parents, times, id_of(item.get("current_node"))))


def _is_shown(message: Fields) -> bool:
    """Not hidden context, reasoning, or a call to a tool."""
    metadata = fields_of(message.get("metadata"))
    return (
        not is_set(metadata.get("is_visually_hidden_from_conversation"))
        and not is_set(metadata.get("is_thinking_preamble_message"))
        and keyword_of(message.get("recipient")) in ("", "all")
        and keyword_of(message.get("channel")) != "analysis"
        and keyword_of(fields_of(message.get("content")).get("content_type")) in _SPOKEN
    )


def _text(content: Fields) -> str:
    """A part that is an object is an image or a sound, or its transcript."""
    parts = [text_of(part) or text_of(fields_of(part).get("text")) for part in list_of(content.get("parts"))]
    return "\n".join(filter(None, parts)) or text_of(content.get("text"))


def _without_citations(text: str) -> str:
    def shown(marker: re.Match[str]) -> str:
        # Names of people and places are wrapped like citations, but are part of the sentence.
        return marker[1] + entity[1] if (entity := _ENTITY.match(marker[2])) else ""

    return _LEFT_OVER.sub("", _MARKER.sub(shown, text))


def _saved(call: str, at: float | None, message_id: str | None) -> Iterator[SavedMemory]:
    """A call holds a memory a line, "Forget …", or a command in JSON."""
    lines, deletes = call.splitlines(), False
    if call.lstrip().startswith("{"):
        try:
            command = fields_of(json.loads(call))
        except (ValueError, RecursionError):
            return
        lines = [text_of(each) for each in list_of(command.get("contents"))]
        deletes = "delete" in (*list_of(command.get("cmd")), command.get("cmd"))
    for line in filter(None, (each.strip().removeprefix("- ") for each in lines)):
        forget = _FORGET.match(line)
        yield SavedMemory(line[forget.end() :].strip() if forget else line, at, message_id, deletes or bool(forget))
