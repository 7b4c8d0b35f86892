"""Chatting with the core directly, without HTTP."""

from dataclasses import replace

from prompt_layers.chat import ChatRequest, Item, Outcome
from prompt_layers.facts.drafting import NewFact
from prompt_layers.operations.account import exporting
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.conversations.posting import Posted, PostedMessage, put_conversation
from prompt_layers.operations.facts import listing, saving
from prompt_layers.operations.facts.revising import revise
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Snippet, Summary

TOOL_CALL = Item("assistant", "{}", "")
TOOL_RESULT = Item("tool", "42", None)
SNAPSHOT = """
local readers = { hash = { 'HGETALL' }, list = { 'LRANGE', 0, -1 }, set = { 'SMEMBERS' }, zset = { 'ZRANGE', 0, -1 } }
local keys, found = redis.call('KEYS', ARGV[1]), {}
table.sort(keys)
for _, key in ipairs(keys) do
  local reader = readers[redis.call('TYPE', key).ok] or { 'MGET' }
  found[#found + 1] = key .. ' ' .. table.concat(redis.call(reader[1], key, unpack(reader, 2)), ' ')
end
return found
"""


def items(*texts):
    """Texts alternate, the user's first; an Item stands as it is."""
    roles = ("user", "assistant")
    return [text if isinstance(text, Item) else Item(roles[at % 2], text, text) for at, text in enumerate(texts)]


def request(*texts, **fields):
    return ChatRequest("some-model", fields.pop("instructions", ""), items(*texts), **fields)


class Person:
    recall = None

    def __init__(self, context, caller):
        self.context, self.caller = context, caller
        self.store = context.store.user(caller.owner)

    def having(self, **fields):
        return Person(self.context, replace(self.caller, **fields))

    async def open(self, *texts, window=None, **fields):
        return await open_turn(self.context, self.caller, request(*texts, **fields), window, search=self.recall)

    async def say(self, *texts, reply="Noted.", finished=True, **fields):
        turn = await self.open(*texts, **fields)
        return await store_turn(turn, Outcome(reply, finished))

    async def prompt(self, text="What next?", **fields):
        return (await self.open(text, mode="read", **fields)).prompt

    async def layer(self, name, text="What next?"):
        return dict((await self.prompt(text)).layers).get(name, "")

    async def post(self, *texts, **fields):
        messages = [PostedMessage(item.role, item.text) for item in items(*texts)]
        return await put_conversation(self.context, self.caller, Posted(messages, **fields))

    async def add(self, text, **fields):
        return await saving.add_fact(self.context, self.caller, text, **fields)

    async def guess(self, text, origin):
        """As a worker would, from the message that `origin` names."""
        new = NewFact(text, "inferred", self.caller.scope, origin)
        result = await revise(self.context, self.caller, lambda facts: saving.save_fact(facts, new, replace=True))
        return result.fact

    async def facts(self, **options):
        return [
            fact.text for fact in (await listing.list_facts(self.context, self.caller, limit=1000, **options)).items
        ]

    async def transcripts(self):
        listed = (await transcripts.list_conversations(self.context, self.caller, limit=1000)).items
        whole = [await transcripts.get_conversation(self.context, self.caller, each.id) for each in listed]
        return sorted([message.text for message in messages] for _, messages in whole)

    async def export(self):
        return b"".join([piece async for piece in exporting.export_user(self.context, self.caller)]).decode()

    async def quote_all(self):
        """Gives each conversation a summary that quotes all of the user's messages."""
        for conversation in await self.store.all_conversations():
            change = self.store.change(await self.store.account())
            said = [m for turn in await self.store.turns(conversation.ref) for m in turn.messages if m.role == "user"]
            snippets = tuple(Snippet(each.id, each.text, each.created_at) for each in said)
            change.set_summary(conversation, Summary(conversation.title or "", snippets))
            await change.commit()

    async def raw(self):
        """Every value that Redis holds for this user, as text."""
        async with self.context.store.session() as redis:
            # The key only picks the cluster's node.
            found = await redis.eval(SNAPSHOT, 1, self.store.keys.account, f"{self.store.keys.prefix}*")
        return b"\n".join(found).decode(errors="replace")
