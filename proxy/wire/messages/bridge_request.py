"""A Messages request as a Chat Completions one, for every upstream but Anthropic."""

import re

from prompt_layers.errors import Invalid
from proxy.wire.codec import Json, as_object, as_objects, as_text, dumps
from proxy.wire.content import paragraphs, split_instructions
from proxy.wire.messages.blocks import blocks_of, of_type, reply_text, text_block, texts_of
from proxy.wire.messages.request import reply_format
from proxy.wire.messages.thinking import THINKING_TYPES
from proxy.wire.sealed import CALL_EXTRAS, THOUGHTS, unseal

_BILLING_BLOCK = "x-anthropic-billing-header:"
"""Claude Code's first system block. It differs between chats, and would defeat another provider's cache."""
_OPENAI_MODEL = re.compile(r"(?:^|/)(?:gpt-|o)\d")
_TOOLS_ONLY_WITHOUT_REASONING = re.compile(r"(?:^|/)gpt-(?:5\.(?:[6-9]|\d\d)|[6-9])")
_TOOL_CHOICES = {"any": "required", "none": "none"}


def to_chat(body: Json) -> Json:
    for name in ("mcp_servers", "container", "thread", "compaction"):
        if body.get(name):
            raise _unsupported(f"`{name}`")
    model = as_text(body.get("model"))
    # OpenAI's newer models refuse the older name, and many other servers know no other.
    limit = "max_completion_tokens" if _OPENAI_MODEL.search(model) else "max_tokens"
    chat = {
        "model": body.get("model"),
        "messages": _messages(body),
        limit: body.get("max_tokens"),
        "temperature": body.get("temperature"),
        "top_p": body.get("top_p"),
        "stop": body.get("stop_sequences") or None,
        "response_format": _reply_format(reply_format(body)),
    }
    if "claude" in model:
        chat["thinking"] = body.get("thinking")
    if body.get("stream"):
        chat |= {"stream": True, "stream_options": {"include_usage": True}}
    if tools := _all_tools(body):
        chat["tools"] = [_tool(tool) for tool in tools]
        chat |= _tool_choice(as_object(body.get("tool_choice")))
        if _TOOLS_ONLY_WITHOUT_REASONING.search(model):
            chat["reasoning_effort"] = "none"
    return {name: value for name, value in chat.items() if value is not None}


def _messages(body: Json) -> list[Json]:
    leading, rest = split_instructions(body["messages"])
    instructions = texts_of(blocks_of(body.get("system")))
    for message in leading:
        instructions += texts_of(blocks_of(message.get("content")))
    head = paragraphs(*[text for text in instructions if not text.startswith(_BILLING_BLOCK)])
    messages = [{"role": "system", "content": head}] if head else []
    for role, blocks in _alternating(rest):
        messages += [_assistant_message(blocks)] if role == "assistant" else _user_messages(blocks)
    return messages


def _alternating(messages: list[Json]) -> list[tuple[str, list[Json]]]:
    """Roles and their blocks. Many chat templates take no later system message, and no role twice in a row."""
    turns: list[tuple[str, list[Json]]] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        blocks = blocks_of(message.get("content"))
        if message["role"] == "system":
            blocks = [text_block(f"<system-reminder>\n{text}\n</system-reminder>") for text in texts_of(blocks)]
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        elif blocks:
            turns.append((role, blocks))
    return turns


def _assistant_message(blocks: list[Json]) -> Json:
    sealed: Json = {}
    for block in blocks:
        if block.get("type") in THINKING_TYPES:
            sealed |= unseal(as_text(block.get("signature") or block.get("data")))
    message: Json = {"role": "assistant", "content": reply_text(blocks)}
    message |= {name: sealed[name] for name in THOUGHTS if name in sealed}
    if calls := of_type(blocks, "tool_use"):
        message["tool_calls"] = [_call(call, as_object(sealed.get("calls"))) for call in calls]
    return message


def _call(block: Json, extras_by_id: Json) -> Json:
    function = {"name": block.get("name"), "arguments": dumps(block.get("input") or {}).decode()}
    extras = as_object(extras_by_id.get(as_text(block.get("id"))))
    call = {"id": block.get("id"), "type": "function", "function": function}
    return call | {name: extras[name] for name in CALL_EXTRAS if name in extras}


def _user_messages(blocks: list[Json]) -> list[Json]:
    """A tool's message takes only text, so its pictures and files follow in the user's."""
    messages = []
    parts: list[Json] = []
    for block in blocks:
        if block.get("type") != "tool_result":
            parts.append(_part(block))
            continue
        inner = [_part(each) for each in blocks_of(block.get("content"))]
        text = ("Error: " if block.get("is_error") else "") + paragraphs(*texts_of(inner))
        messages.append({"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": text})
        parts += [part for part in inner if part["type"] != "text"]
    if parts:
        texts = texts_of(parts)
        messages.append({"role": "user", "content": paragraphs(*texts) if len(texts) == len(parts) else parts})
    return messages


def _part(block: Json) -> Json:
    source = as_object(block.get("source"))
    match block.get("type"), source.get("type"):
        case "text", _:
            return text_block(as_text(block.get("text")))
        case "image", "base64":
            return {"type": "image_url", "image_url": {"url": _data_url(source)}}
        case "image", "url":
            return {"type": "image_url", "image_url": {"url": source.get("url")}}
        case "document", "base64":
            name = block.get("title") or "document.pdf"
            return {"type": "file", "file": {"filename": name, "file_data": _data_url(source)}}
        case "document", "text":
            return text_block(paragraphs(as_text(block.get("title")), as_text(source.get("data"))))
        case ("document", "content") | ("search_result", _):
            texts = texts_of(blocks_of(source.get("content") or block.get("content")))
            return text_block(paragraphs(as_text(block.get("title")), as_text(block.get("source")), *texts))
        case "tool_reference", _:
            return text_block(f"The tool {block.get('tool_name')} can be used.")
    raise _unsupported(f"this block of type {str(block.get('type'))[:50]!r}")


def _data_url(source: Json) -> str:
    return f"data:{source.get('media_type')};base64,{source.get('data')}"


def _all_tools(body: Json) -> list[Json]:
    """A later system message may define more of them."""
    tools = as_objects(body.get("tools"))
    for message in body["messages"]:
        for addition in of_type(blocks_of(message.get("content")), "tool_addition"):
            if definition := as_object(as_object(addition.get("tool")).get("definition")):
                tools.append(definition)
    return tools


def _tool(tool: Json) -> Json:
    if tool.get("type") not in (None, "custom"):
        raise _unsupported(f"a tool of type {str(tool['type'])[:50]!r}")
    function = {name: tool[name] for name in ("name", "description") if tool.get(name)}
    return {"type": "function", "function": function | {"parameters": tool.get("input_schema") or {"type": "object"}}}


def _tool_choice(choice: Json) -> Json:
    fields: Json = {"tool_choice": _TOOL_CHOICES.get(as_text(choice.get("type")))}
    if choice.get("type") == "tool":
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.get("name")}}
    if choice.get("disable_parallel_tool_use"):
        fields["parallel_tool_calls"] = False
    return fields


def _reply_format(given: Json) -> Json | None:
    if given.get("type") != "json_schema":
        return None
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": given.get("schema")}}


def _unsupported(what: str) -> Invalid:
    return Invalid(f"This model is served through Chat Completions, which has no place for {what}.")
