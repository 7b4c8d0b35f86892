"""Reading and extending a message's content, which all formats write alike."""

from prompt_layers.chat import Item, Prompt
from prompt_layers.errors import Invalid
from proxy.wire.codec import Json, as_object, as_text, dumps
from proxy.wire.markers import Markers

INSTRUCTION_ROLES = ("system", "developer")
MEDIA_TOKENS = 1000


def split_instructions(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """The leading system and developer messages, and the rest."""
    count = 0
    while count < len(messages) and messages[count].get("role") in INSTRUCTION_ROLES:
        count += 1
    return messages[:count], messages[count:]


def joined_text(messages: list[Json]) -> str:
    return paragraphs(*[read_content(message.get("content"))[0] for message in messages])


def read_content(content: object) -> tuple[str, int]:
    """Its text, and an estimate of the tokens of its other parts."""
    if content is None or isinstance(content, str):
        return content or "", 0
    if not isinstance(content, list):
        raise Invalid("A message's `content` must be a string, a list of parts or null.")
    texts = []
    for part in content:
        text = part if isinstance(part, str) else as_object(part).get("text")
        if isinstance(text, str):
            texts.append(text)
    return "\n".join(texts), MEDIA_TOKENS * (len(content) - len(texts))


def message_item(message: Json, markers: Markers) -> Item:
    role = message.get("role")
    text, extra_tokens = read_content(message.get("content"))
    if role == "user":
        return Item(role, text, markers.user_words(text), extra_tokens)
    if role == "assistant":
        words = markers.assistant_words(text) or None
        if calls := message.get("tool_calls") or message.get("function_call"):
            text += dumps(calls).decode()
        return Item(role, text, words, extra_tokens)
    if not isinstance(role, str):
        raise Invalid("Each message must have a `role`.")
    return Item(role, text, None, extra_tokens)


def with_attachment(message: Json, attachment: str, part_type: str) -> Json:
    content = message.get("content")
    if isinstance(content, list):
        return message | {"content": [*content, {"type": part_type, "text": attachment}]}
    return message | {"content": paragraphs(as_text(content), attachment)}


def with_layers_in_user_message(messages: list[Json], prompt: Prompt, part_type: str) -> list[Json]:
    layers = paragraphs(prompt.system, prompt.memory)
    at = next((at for at, message in enumerate(messages) if message.get("role") == "user"), None)
    if at is None or not layers:
        return messages
    content = messages[at].get("content")
    if isinstance(content, list):
        content = [{"type": part_type, "text": layers}, *content]
    else:
        content = paragraphs(layers, as_text(content))
    return [*messages[:at], messages[at] | {"content": content}, *messages[at + 1 :]]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
