"""Claude's `conversations.json`."""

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

NAME = "Claude"

_ROLES: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
_SPOKEN = ("", "text", "voice_note")


def recognises(item: Fields) -> bool:
    return "chat_messages" in item


def read(item: Fields) -> PastConversation | Skipped:
    messages = [
        PastMessage(id_of(message.get("uuid")), role, _text(message, role), time_of(message.get("created_at")))
        for message in _kept_branch(item)
        if (role := _ROLES.get(keyword_of(message.get("sender"))))
    ]
    project = id_of(item.get("project_uuid"), fields_of(item.get("project")).get("uuid"))
    created_at = time_of(item.get("created_at"))
    return conversation(id_of(item.get("uuid")), title_of(item.get("name")), created_at, messages, scope=project or "")


def _kept_branch(item: Fields) -> list[Fields]:
    """An export that names each message's parent lists the turned-down branches too."""
    listed = [fields_of(message) for message in list_of(item.get("chat_messages"))]
    by_id = {name: message for message in listed if (name := id_of(message.get("uuid")))}
    parents = {name: id_of(message.get("parent_message_uuid")) for name, message in by_id.items()}
    linked = len(by_id) == len(listed) and all(list(parents.values())[1:])
    if not linked or not any(parent in by_id for parent in parents.values()):
        return listed
    times = {name: time_of(message.get("created_at")) for name, message in by_id.items()}
    return [by_id[name] for name in branch(parents, times, id_of(item.get("current_leaf_message_uuid")))]


def _text(message: Fields, role: Role) -> str:
    """Beside blocks, `text` runs them all together, thinking included."""
    blocks = [fields_of(block) for block in list_of(message.get("content"))]
    spoken = [text_of(block.get("text")) for block in blocks if keyword_of(block.get("type")) in _SPOKEN]
    text = "\n\n".join(filter(None, spoken))
    if not text and len(spoken) == len(blocks):
        text = text_of(message.get("text")) or text_of(message.get("content"))
    return without_blocks(text, "<antThinking>", "</antThinking>").strip() if role == "assistant" else text
