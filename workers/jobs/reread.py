"""Having the worker model read a user's past conversations, and what that will cost."""

import functools

from prompt_layers.context import MemoryContext
from prompt_layers.operations.job_results.conversations import mark_unread
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Conversation
from prompt_layers.store.user import UserStore
from workers.job_context import JobContext
from workers.jobs import tidy
from workers.jobs.propose import read_excerpt
from workers.model import excerpt as excerpts
from workers.model import tidying
from workers.model.client import estimate_tokens


async def cost(context: MemoryContext, user: UserStore) -> tuple[int, int]:
    """The number of conversations, and the tokens of their calls with the facts as they are now."""
    account = await user.account()
    conversations = await _readable(user, account)
    stored = await user.facts()
    scopes = {each.scope for each in conversations} | {fact.scope for fact in stored}
    profiles = {scope: excerpts.touchable(stored, account, scope, context.clock()) for scope in scopes}
    extract = context.config.extract_for(user.owner.app)
    tokens = 0
    for conversation in conversations:
        start = conversation.archived
        while start < conversation.turns:
            excerpt = await read_excerpt(user, account, conversation, start, conversation.turns)
            if excerpt.is_worth_a_call:
                values = excerpts.template_values(excerpt, profiles[conversation.scope][: excerpts.FACTS], extract)
                tokens += estimate_tokens(context.templates.render(excerpts.TEMPLATE, **values))
            start = max(excerpt.stop, start + 1)
    for profile in profiles.values():
        for facts in tidy.portions(profile):
            tokens += estimate_tokens(context.templates.render(tidying.TEMPLATE, facts=facts))
    return len(conversations), tokens


async def list_conversations(user: UserStore) -> None:
    for conversation in await _readable(user, await user.account()):
        await retrying(functools.partial(_list, user, conversation.ref))


async def list_profiles(job_context: JobContext, user: UserStore) -> None:
    for scope in {fact.scope for fact in await user.facts()}:
        await tidy.plan(job_context, user, scope, wait=0)


async def _readable(user: UserStore, account: Account) -> list[Conversation]:
    conversations = await user.all_conversations() if account.switches.chat_history else []
    return [each for each in conversations if each.archived < each.turns]


async def _list(user: UserStore, ref: str) -> None:
    account = await user.account()
    if conversation := await user.conversation(ref):
        await mark_unread(user, account, conversation)
