"""Open WebUI's export of one chat or of all."""

from prompt_layers.records import Role
from workers.importers.fields import (
    Fields,
    branch,
    fields_of,
    id_of,
    keyword_of,
    list_of,
    text_of,
    time_of,
    title_of,
    without_blocks,
)
from workers.importers.history import PastConversation, PastMessage, Skipped, conversation

NAME = "Open WebUI"

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}
_NOT_SPOKEN = (('<details type="', "</details>"), ("<think>", "</think>"))


def recognises(item: Fields) -> bool:
    chat = fields_of(item.get("chat")) or item
    listed = list_of(chat.get("messages"))
    return "messages" in fields_of(chat.get("history")) or any("role" in fields_of(each) for each in listed[:3])


def read(item: Fields) -> PastConversation | Skipped:
    chat = fields_of(item.get("chat")) or item
    messages = [
        PastMessage(name, role, _text(message, role), time_of(message.get("timestamp"), message.get("created_at")))
        for name, message in _kept_branch(chat)
        if (role := _ROLES.get(keyword_of(message.get("role"))))
    ]
    first_at = messages[0].created_at if messages else None
    created_at = time_of(item.get("created_at"), first_at, chat.get("timestamp"))
    title = title_of(item.get("title")) or title_of(chat.get("title"))
    return conversation(id_of(item.get("id"), chat.get("id")), title, created_at, messages)


def _kept_branch(chat: Fields) -> list[tuple[str | None, Fields]]:
    history = fields_of(chat.get("history"))
    nodes = {name: fields_of(node) for name, node in fields_of(history.get("messages")).items()}
    if not nodes:
        listed = [fields_of(message) for message in list_of(chat.get("messages"))]
        return [(id_of(message.get("id")), message) for message in listed]
    by_child = {id_of(child): name for name, node in nodes.items() for child in list_of(node.get("childrenIds"))}
    parents = {name: id_of(node.get("parentId"), by_child.get(name)) for name, node in nodes.items()}
    times = {name: time_of(node.get("timestamp")) for name, node in nodes.items()}
    return [(id_of(name), nodes[name]) for name in branch(parents, times, id_of(history.get("currentId")))]


def _text(message: Fields, role: Role) -> str:
    content = message.get("content")
    text = text_of(content) or "\n".join(
        filter(None, (text_of(fields_of(part).get("text")) for part in list_of(content)))
    )
    if role == "user":
        return text
    # Reasoning, tool calls and their results are folded into the reply.
    for opening, closing in _NOT_SPOKEN:
        text = without_blocks(text, opening, closing)
    return text.strip() or _output_text(message)


def _output_text(message: Fields) -> str:
    """Some releases keep a reply only as the items of the Responses API."""
    texts: list[str] = []
    for item in map(fields_of, list_of(message.get("output"))):
        if keyword_of(item.get("type")) == "message":
            texts += [text_of(fields_of(part).get("text")).strip() for part in list_of(item.get("content"))]
    return "\n\n".join(filter(None, texts))
