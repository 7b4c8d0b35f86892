"""A Responses request as a Chat Completions one, for upstreams that lack the newer API."""

from prompt_layers.errors import Invalid
from proxy.wire.codec import Json, as_object, as_objects, as_text, dumps
from proxy.wire.content import INSTRUCTION_ROLES, paragraphs, read_content
from proxy.wire.responses.bridge_tools import declared_tools, flat_name
from proxy.wire.responses.request import input_items
from proxy.wire.sealed import CALL_EXTRAS, THOUGHTS, unseal

_NOT_IN_CHAT = frozenset(
    {
        *("input", "instructions", "tools", "tool_choice", "text", "reasoning", "max_output_tokens", "stream_options"),
        *("store", "metadata", "include", "truncation", "max_tool_calls", "top_logprobs", "context_management"),
        *("previous_response_id", "background", "conversation", "prompt", "client_metadata"),
    }
)
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def to_chat(body: Json) -> Json:
    for name in ("background", "conversation", "prompt", "previous_response_id"):
        if body.get(name):
            raise _unsupported(f"`{name}`")
    chat = {name: value for name, value in body.items() if name not in _NOT_IN_CHAT and value is not None}
    text = as_object(body.get("text"))
    tools = _tools(body)
    tool_choice = _tool_choice(body.get("tool_choice"))
    if not tools:
        chat.pop("parallel_tool_calls", None)
    translated = {
        "messages": _messages(body),
        "tools": tools,
        "tool_choice": tools and tool_choice,
        "max_tokens": body.get("max_output_tokens"),
        "response_format": _reply_format(as_object(text.get("format"))),
        "verbosity": text.get("verbosity"),
        "reasoning_effort": as_object(body.get("reasoning")).get("effort"),
        "stream_options": body.get("stream") and {"include_usage": True},
    }
    return chat | {name: value for name, value in translated.items() if value}


def _unseal(sealed: str) -> Json:
    return {name: value for name, value in unseal(sealed).items() if name in THOUGHTS}


def _messages(body: Json) -> list[Json]:
    instructions = [as_text(body.get("instructions"))]
    messages: list[Json] = []

    def assistant() -> Json:
        """Reasoning, text and calls are items of their own there, and one message here."""
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": ""})
        return messages[-1]

    for item in input_items(body):
        kind, role = item.get("type") or "message", item.get("role")
        if kind == "message" and role in INSTRUCTION_ROLES:
            text = read_content(item.get("content"))[0]
            if messages:
                messages.append({"role": "system", "content": text})
            else:
                instructions.append(text)
        elif kind == "message" and role == "assistant":
            message = assistant()
            message["content"] = paragraphs(message["content"], read_content(item.get("content"))[0])
        elif kind == "message" and role:
            messages.append({"role": role, "content": _content(item.get("content"))})
        elif kind == "reasoning":
            if thoughts := _unseal(as_text(item.get("encrypted_content"))):
                assistant().update(thoughts)
        elif kind in ("function_call", "custom_tool_call"):
            assistant().setdefault("tool_calls", []).append(_call(item))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            messages.append(
                {"role": "tool", "tool_call_id": item.get("call_id"), "content": _content(item.get("output"))}
            )
        elif kind == "agent_message":
            messages.append({"role": "user", "content": read_content(item.get("content"))[0]})
        elif kind not in ("additional_tools", "web_search_call"):
            raise _unsupported(f"an input item of type {str(item.get('type') or 'item_reference')[:50]!r}")
    head = paragraphs(*instructions)
    return [{"role": "system", "content": head}, *messages] if head else messages


def _call(item: Json) -> Json:
    arguments = (
        item.get("arguments") if item["type"] == "function_call" else dumps({"input": item.get("input")}).decode()
    )
    call = {
        "id": item.get("call_id"),
        "type": "function",
        "function": {"name": _chat_name(item), "arguments": arguments},
    }
    return call | {name: item[name] for name in CALL_EXTRAS if name in item}


def _content(content: object) -> str | list[Json]:
    """A string where there is only text, which every server takes."""
    text, other_parts = read_content(content)
    return [_part(part) for part in as_objects(content)] if other_parts else text


def _part(part: Json) -> Json:
    kind = part.get("type")
    if "text" in part:
        return {"type": "text", "text": part["text"]}
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"]} | detail}
    if kind == "input_file" and not part.get("file_url"):
        return {
            "type": "file",
            "file": {name: part[name] for name in ("file_id", "file_data", "filename") if name in part},
        }
    if kind == "input_audio":
        return part
    raise _unsupported(f"this part of type {str(kind)[:50]!r}")


def _tools(body: Json) -> list[Json]:
    """Web search is left out and not refused, since Codex offers it to every model."""
    by_name: dict[str, Json] = {}
    for tool in declared_tools(body):
        if not as_text(tool.definition.get("type")).startswith("web_search"):
            by_name[tool.chat_name] = _tool(tool.definition | {"name": tool.chat_name})
    return list(by_name.values())


def _tool(tool: Json) -> Json:
    if tool.get("type") not in ("function", "custom"):
        raise _unsupported(f"a tool of type {str(tool.get('type'))[:50]!r}")
    function = {name: tool[name] for name in ("name", "description", "parameters", "strict") if tool.get(name)}
    return {"type": "function", "function": function | ({"parameters": _FREE_TEXT} if tool["type"] == "custom" else {})}


def _tool_choice(choice: object) -> object:
    if not isinstance(choice, dict):
        return choice
    if "name" not in choice:
        raise _unsupported("this `tool_choice`")
    return {"type": "function", "function": {"name": _chat_name(choice)}}


def _chat_name(item: Json) -> str:
    return flat_name(as_text(item.get("namespace")), as_text(item.get("name")))


def _reply_format(given: Json) -> Json | None:
    if given.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": {name: value for name, value in given.items() if name != "type"}}
    return given if given.get("type") == "json_object" else None


def _unsupported(what: str) -> Invalid:
    return Invalid(f"This model is served through Chat Completions, which has no place for {what}.")
