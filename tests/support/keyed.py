"""A running product that needs keys, with a way to its store that is quicker than the command line."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlencode

import httpx

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.operations.account import keys
from prompt_layers.records import Citation, Insight, Owner
from tests.support.product import Product, User

ADMIN = "the-admin-key"


@dataclass(frozen=True)
class Keyed:
    product: Product
    redis_url: str

    def in_store(self, action, clock=time.time):
        """In a thread, since Playwright keeps an event loop running in the main one."""

        async def run():
            context = await MemoryContext.connect(Config(redis_url=self.redis_url), clock)
            try:
                return await action(context)
            finally:
                await context.close()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, run()).result()

    def key(self, *, user=None, app=None, scope=None) -> str:
        return self.in_store(lambda context: keys.create_key(context, user=user, app=app, scope=scope))[0]

    def add_insight(self, user: User, text: str, conversation: dict) -> str:
        sources = (Citation(conversation["id"], conversation["messages"][0]["id"]),)
        insight = Insight("ins_1", text, "", "high", time.time() - 40 * 86_400, time.time() - 86_400, True, sources)

        async def put(context):
            store = context.store.user(Owner("default", user.name))
            change = store.change(await store.account())
            change.put_insights([insight], [])
            await change.commit()

        self.in_store(put)
        return insight.id

    def visitor(self, key: str | None = None) -> httpx.Client:
        """Keeps cookies and names its origin, as a browser on the product's page does."""
        url = self.product.url
        client = httpx.Client(
            base_url=url, headers={"Origin": url}, timeout=60, trust_env=False, verify=False, limits=_NO_REUSE
        )
        if key:
            assert client.post("/sign-in", data={"key": key}).status_code == 303
        return client


_NO_REUSE = httpx.Limits(max_keepalive_connections=0)
"""So that a visit is spread over the proxy's processes."""


def store(user: User, *texts: str, **fields: object) -> dict:
    messages = [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(texts)]
    return user.memory("POST", "/conversations", {"messages": messages, **fields})


def address(path: str, user: User, **query: str) -> str:
    """As a link or form on the user's page has it."""
    return f"{path}?{urlencode({'user': user.name, 'app': 'default', 'scope': ''} | query)}"


def fact_texts(user: User) -> list[str]:
    return [fact["text"] for fact in user.memory("GET", "/facts")["data"]]
