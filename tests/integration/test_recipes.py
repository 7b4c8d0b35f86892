"""The recipes of docs/clients.md and the developer's guide, run as they stand there but for the port and the user."""

import asyncio
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

import pytest
from pydantic import BaseModel

from tests.support.chatting import transcripts
from tests.support.upstream import Say

PAGE = Path(__file__).parents[2] / "docs/clients.md"
GUIDE = PAGE.with_name("guides") / "developer.md"
QUESTION, ANSWER = "What is my cat called?", "She is called Juniper."


@pytest.fixture
def recipe(user, upstream):
    upstream.script = lambda body: Say(ANSWER if "Juniper" in str(body) else "I don't know.")

    def find(heading, language):
        section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        code = re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]
        return re.sub(r"\bann\b", user.name, code.replace("http://127.0.0.1:8400", user.product.url))

    return find


def ask(question=QUESTION, **options):
    from openai import OpenAI

    with OpenAI(**options) as client:
        reply = client.chat.completions.create(model="test-model", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content


@pytest.mark.parametrize("heading", ["Python", "Anthropic SDK", "LangChain", "OpenAI Agents SDK"])
async def test_a_python_recipe_prints_an_answer_from_memory(recipe, user, capsys, heading):
    # In a thread, since `run_sync` leaves an event loop of its own behind.
    await asyncio.to_thread(exec, recipe(heading, "python"), {})
    assert capsys.readouterr().out.strip() == ANSWER
    assert transcripts(user) == [[QUESTION, ANSWER]]


def test_the_recipe_without_the_proxy_answers_from_memory_and_stores_the_turn(recipe, user, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    names = {}
    exec(recipe("Without the proxy", "python"), names)
    assert transcripts(user) == [[QUESTION, ANSWER]]
    names["answer"]("chat-1", [], "Remember that I keep bees.")
    assert "Saved" in upstream.last.body["messages"][-1]["content"]


def test_one_person_has_the_same_memory_in_several_clients(recipe, user, upstream):
    chat_app, editor = re.findall(r"http\S+", recipe("One person, several clients", "text"))
    ask("Remember that I keep bees.", base_url=chat_app)
    ask("Remember that I use Quillbase.", base_url=editor)
    assert ask(base_url=editor) == ANSWER and "bees" in str(upstream.last.body)
    assert ask(base_url=chat_app) == ANSWER and "Quillbase" not in str(upstream.last.body)


def test_the_node_recipe_prints_an_answer_from_memory(recipe, user, node):
    assert node(recipe("Node", "js")) == ANSWER
    assert transcripts(user) == [[QUESTION, ANSWER]]


def test_the_environment_alone_gives_a_program_memory(recipe, monkeypatch):
    for line in recipe("Python", "sh").splitlines():
        monkeypatch.setenv(*shlex.split(line)[1].split("=", 1))
    assert ask() == ANSWER


def test_the_base_url_alone_chooses_user_scope_and_mode(recipe, user, upstream):
    at_work = user.having(scope="work")
    at_work.memory("POST", "/facts", {"text": "My desk is in the Annex."})
    assert ask(base_url=recipe("Clients that cannot set headers", "text").strip()) == ANSWER
    assert "Annex" in str(upstream.last.body)
    assert transcripts(at_work) == []


@pytest.mark.parametrize(
    ("method", "say"),
    [("json_schema", Say('{"name": "Juniper"}')), ("function_calling", Say(None, [("Cat", {"name": "Juniper"})]))],
)
def test_langchains_structured_output_uses_memory_and_records_nothing(user, upstream, method, say):
    from langchain_openai import ChatOpenAI

    class Cat(BaseModel):
        name: str

    upstream.play(say)
    model = ChatOpenAI(model="test-model", base_url=f"{user.product.url}/v1", default_headers=user.headers)
    assert model.with_structured_output(Cat, method=method).invoke(QUESTION) == Cat(name="Juniper")
    assert "Juniper" in str(upstream.last.body)
    assert transcripts(user) == []


def test_anthropics_sdk_lists_models_counts_tokens_and_reads_errors(user, upstream):
    import anthropic

    asked = {"model": "test-model", "messages": [{"role": "user", "content": QUESTION}]}
    with anthropic.Anthropic(base_url=f"{user.product.url}/m/user/{user.name}", max_retries=0) as client:
        assert "test-model" in [model.display_name for model in client.models.list()]
        bare = client.messages.count_tokens(**asked, extra_headers={"X-Memory-Mode": "off"})
        assert client.messages.count_tokens(**asked).input_tokens > bare.input_tokens
        upstream.play(Say("Later.", status=429))
        with pytest.raises(anthropic.RateLimitError) as raised:
            client.messages.create(**asked, max_tokens=9)
    assert raised.value.body["error"] == {"type": "rate_limit_error", "message": "Later."}


def test_the_developers_guide_remembers_a_fact_and_forgets_it(user):
    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    script = textwrap.dedent("".join(blocks)).replace("curl", "curl -f --noproxy '*' -w '\\n'")
    script = script.replace("localhost:8400", user.product.url).replace("User: ann", f"User: {user.name}")
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True)
    _, second_reply, *_, facts = done.stdout.splitlines()
    assert "I am vegetarian" in second_reply
    assert "Porto" in facts and "vegetarian" not in facts
