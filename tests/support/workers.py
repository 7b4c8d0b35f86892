"""One user's history, and the workers' jobs run on it in the test's own process."""

import contextlib
from dataclasses import dataclass, replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.store.tasks import Task
from tests.support.clock import DAY
from workers.job_context import JobContext
from workers.jobs import refresh
from workers.jobs.leases import attempt
from workers.runtime.worker import JOBS

SOURDOUGH = [
    "How often should I feed a sourdough starter?",
    "Why does my sourdough starter smell sour?",
    "Can a sourdough starter live in the fridge?",
    "Which flour suits a sourdough starter?",
    "Is my sourdough starter ready when it floats?",
    "How do I dry a sourdough starter?",
]
POSTGRES = [
    "Why does Postgres ignore my index?",
    "How big can a Postgres index get?",
    "When should I rebuild a Postgres index?",
    "Does a Postgres index slow down inserts?",
    "How do I drop a Postgres index safely?",
]
SCATTERED = [
    "Who painted the Night Watch?",
    "How far away is Saturn?",
    "What is a good name for a hamster?",
    "How do tides form?",
    "When did the Berlin wall fall?",
    "What does a notary do?",
]


@dataclass(frozen=True)
class Desk:
    context: MemoryContext
    caller: Caller

    @property
    def user(self):
        return self.context.store.user(self.caller.owner)

    def within(self, scope):
        return Desk(self.context, replace(self.caller, scope=scope))

    async def store(self, *texts, id=None, title=None, days_ago=1):
        """The texts alternate between the user and the assistant."""
        messages = [PostedMessage("assistant" if at % 2 else "user", text) for at, text in enumerate(texts)]
        posted = Posted(messages, id, title, self.context.clock() - days_ago * DAY)
        return (await put_conversation(self.context, self.caller, posted)).conversation

    async def store_each(self, texts, days_ago=1):
        return [await self.store(text, "Sure.", days_ago=days_ago + at) for at, text in enumerate(texts)]

    async def work(self):
        """All that is pending, as for a refresh."""
        async with contextlib.aclosing(JobContext.around(self.context)) as job_context:
            while await refresh.run(job_context, self.user, hurried=True):
                pass

    async def run(self, kind):
        """One job, as a worker runs it when its task falls due."""
        async with contextlib.aclosing(JobContext.around(self.context)) as job_context:
            return await attempt(job_context, Task(self.user.keys.uid, kind), JOBS[kind])

    async def facts(self):
        return [fact.text for fact in await self.user.facts() if fact.status(self.context.clock()) == "active"]

    async def summary(self, conversation):
        return (await self.user.conversation(conversation.ref)).summary


async def work(person):
    """All of a person's pending jobs."""
    await Desk(person.context, person.caller).work()
