"""The same program in each Python client: ask the questions in one streamed conversation, with a `weather` tool.

The clients take seconds to import, so each is imported by the function that uses it.
"""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

INSTRUCTIONS = "You advise gardeners."
WEATHER = {
    "name": "weather",
    "description": "Today's weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


@dataclass(frozen=True)
class Errand:
    base_url: str
    headers: dict[str, str]
    model: str
    questions: Sequence[str]


@dataclass
class Seen:
    pieces: list[str] = field(default_factory=list)
    """The text, as it was streamed."""
    calls: list[str] = field(default_factory=list)
    """The name of every tool call that the client received."""


def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"Frost in {city}"


def openai_chat(errand: Errand) -> Seen:
    from openai import OpenAI

    seen, messages = Seen(), [{"role": "system", "content": INSTRUCTIONS}]
    tools = [{"type": "function", "function": WEATHER | {"strict": True}}]
    with OpenAI(base_url=errand.base_url, default_headers=errand.headers, max_retries=0) as client:
        for question in errand.questions:
            messages.append({"role": "user", "content": question})
            while messages[-1]["role"] != "assistant":
                with client.chat.completions.stream(model=errand.model, messages=messages, tools=tools) as stream:
                    seen.pieces += [event.delta for event in stream if event.type == "content.delta"]
                    reply = stream.get_final_completion().choices[0].message
                messages.append(reply.to_dict())
                for call in reply.tool_calls or ():
                    seen.calls.append(call.function.name)
                    result = weather(**call.function.parsed_arguments)
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return seen


def openai_responses(errand: Errand) -> Seen:
    """Sends no history, only `previous_response_id`."""
    from openai import OpenAI

    seen = Seen()
    fields = {"model": errand.model, "instructions": INSTRUCTIONS, "tools": [{"type": "function", **WEATHER}]}
    with OpenAI(base_url=errand.base_url, default_headers=errand.headers, max_retries=0) as client:
        for news in errand.questions:
            while news:
                with client.responses.stream(input=news, **fields) as stream:
                    seen.pieces += [event.delta for event in stream if event.type == "response.output_text.delta"]
                    reply = stream.get_final_response()
                assert (reply.instructions, [tool.name for tool in reply.tools]) == (INSTRUCTIONS, ["weather"])
                fields["previous_response_id"] = reply.id
                calls = [item for item in reply.output if item.type == "function_call"]
                seen.calls += [call.name for call in calls]
                results = {call.call_id: weather(**json.loads(call.arguments)) for call in calls}
                news = [{"type": "function_call_output", "call_id": id_, "output": out} for id_, out in results.items()]
    return seen


def anthropic_messages(errand: Errand) -> Seen:
    from anthropic import Anthropic

    seen = Seen()
    messages = []
    tool = {"name": WEATHER["name"], "description": WEATHER["description"], "input_schema": WEATHER["parameters"]}
    fields = {"model": errand.model, "max_tokens": 500, "system": INSTRUCTIONS, "tools": [tool]}
    base_url = errand.base_url.removesuffix("/v1")
    with Anthropic(base_url=base_url, default_headers=errand.headers, max_retries=0) as client:
        for news in errand.questions:
            while news:
                messages.append({"role": "user", "content": news})
                with client.messages.stream(messages=messages, thinking={"type": "adaptive"}, **fields) as stream:
                    seen.pieces += stream.text_stream
                    reply = stream.get_final_message()
                messages.append({"role": "assistant", "content": reply.content})
                calls = [block for block in reply.content if block.type == "tool_use"]
                seen.calls += [call.name for call in calls]
                news = [{"type": "tool_result", "tool_use_id": c.id, "content": weather(**c.input)} for c in calls]
    return seen


def langchain(errand: Errand, *, responses: bool = False) -> Seen:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        model=errand.model,
        base_url=errand.base_url,
        default_headers=errand.headers,
        use_responses_api=responses,
        max_retries=0,
    )
    agent, seen, messages = create_agent(model, [weather], system_prompt=INSTRUCTIONS), Seen(), []
    for question in errand.questions:
        asked = {"messages": [*messages, {"role": "user", "content": question}]}
        for kind, data in agent.stream(asked, stream_mode=["messages", "values"]):
            if kind == "values":
                messages = data["messages"]
            elif data[0].type == "AIMessageChunk":
                seen.pieces.append(data[0].text)
    seen.calls = [call["name"] for message in messages if message.type == "ai" for call in message.tool_calls]
    return seen


def agents(errand: Errand, *, chained: bool = False) -> Seen:
    """`chained` sends `previous_response_id` in place of the history."""
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)

    async def talk() -> Seen:
        seen, history, previous = Seen(), [], None
        async with AsyncOpenAI(base_url=errand.base_url, default_headers=errand.headers, max_retries=0) as client:
            model = OpenAIResponsesModel(errand.model, client)
            agent = Agent(name="Gardener", instructions=INSTRUCTIONS, model=model, tools=[function_tool(weather)])
            for question in errand.questions:
                asked = [*history, {"role": "user", "content": question}]
                run = Runner.run_streamed(
                    agent, asked, previous_response_id=previous, auto_previous_response_id=chained
                )
                async for event in run.stream_events():
                    if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                        seen.pieces.append(event.data.delta)
                seen.calls += [item.raw_item.name for item in run.new_items if item.type == "tool_call_item"]
                history, previous = ([], run.last_response_id) if chained else (run.to_input_list(), None)
        return seen

    return asyncio.run(talk())
