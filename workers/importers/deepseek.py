"""DeepSeek's `conversations.json`. It has a tree like ChatGPT's, with other messages in it."""

from prompt_layers.records import Role
from workers.importers.fields import Fields, branch, fields_of, id_of, keyword_of, list_of, text_of, time_of, title_of
from workers.importers.history import PastConversation, PastMessage, Skipped, conversation

NAME = "DeepSeek"

_ROLES: dict[str, Role] = {"request": "user", "response": "assistant"}


def recognises(item: Fields) -> bool:
    nodes = fields_of(item.get("mapping")).values()
    if messages := [message for node in nodes if (message := fields_of(fields_of(node).get("message")))]:
        return any("fragments" in message for message in messages)
    return "mapping" in item and "inserted_at" in item


def read(item: Fields) -> PastConversation | Skipped:
    nodes = {name: fields_of(node) for name, node in fields_of(item.get("mapping")).items()}
    parents = {name: id_of(node.get("parent")) for name, node in nodes.items()}
    times = {name: time_of(fields_of(node.get("message")).get("inserted_at")) for name, node in nodes.items()}
    messages = []
    for name in branch(parents, times, None):
        for role, text in _spoken(fields_of(nodes[name].get("message"))).items():
            # Its nodes are numbered anew in each conversation, so their ids would not tell messages apart.
            messages.append(PastMessage(None, role, text, times[name]))
    return conversation(id_of(item.get("id")), title_of(item.get("title")), time_of(item.get("inserted_at")), messages)


def _spoken(message: Fields) -> dict[Role, str]:
    """The other fragments hold reasoning, files and search results."""
    texts: dict[Role, list[str]] = {}
    for fragment in map(fields_of, list_of(message.get("fragments"))):
        if role := _ROLES.get(keyword_of(fragment.get("type"))):
            texts.setdefault(role, []).append(text_of(fragment.get("content")))
    return {role: "\n\n".join(parts) for role, parts in texts.items()}
