"""Small exports, in the shapes that other products write."""

import json
import zipfile

START = 1_700_000_000


def said(role, text, **fields):
    """One of ChatGPT's messages."""
    return {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}} | fields


def chatgpt(name, *messages, at=START, **fields):
    """Plain texts alternate between the user and the assistant."""
    mapping = {"root": {"id": "root", "parent": None, "children": [], "message": None}}
    parent = "root"
    for number, message in enumerate(messages):
        node = f"{name}-{number}"
        message = said("assistant" if number % 2 else "user", message) if isinstance(message, str) else message
        message = {"id": node, "create_time": at + number} | message
        mapping[node] = {"id": node, "parent": parent, "children": [], "message": message}
        mapping[parent]["children"].append(node)
        parent = node
    return {"id": name, "title": name.title(), "create_time": at, "current_node": parent, "mapping": mapping} | fields


def claude(name, *texts, **fields):
    messages = [
        {
            "uuid": f"{name}-{number}",
            "sender": "assistant" if number % 2 else "human",
            "created_at": f"2023-11-14T22:13:{20 + number}Z",
            "text": "",
            "content": [{"type": "text", "text": text}] if isinstance(text, str) else text,
        }
        for number, text in enumerate(texts)
    ]
    return {
        "uuid": name,
        "name": name.title(),
        "created_at": "2023-11-14T22:13:20Z",
        "chat_messages": messages,
    } | fields


def open_webui(name, *texts):
    nodes = {
        f"{name}-{number}": {
            "id": f"{name}-{number}",
            "parentId": f"{name}-{number - 1}" if number else None,
            "role": "assistant" if number % 2 else "user",
            "content": text,
            "timestamp": START + number,
        }
        for number, text in enumerate(texts)
    }
    history = {"messages": nodes, "currentId": f"{name}-{len(texts) - 1}"}
    return {"id": name, "title": name.title(), "history": history, "timestamp": START * 1000}


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
    return path


def pack(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, document in members.items():
            archive.writestr(name, document if isinstance(document, bytes) else json.dumps(document))
    return path
