"""Redis stalls in the middle of a turn's recall, after it has answered the first read."""

import json
import signal
import time

import pytest

from prompt_layers.errors import StoreUnavailable
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.tools.memory_tools import run_tool
from prompt_layers.store.timeouts import CHAT_SECONDS
from prompt_layers.store.user import UserStore
from tests.support.recall import Searcher


def tool(name, **arguments):
    return lambda user, turn: run_tool(user.recall, user.caller, name, json.dumps(arguments), turn)


READS = {
    "search": tool("conversation_search", query="Norwegian rose"),
    "recent chats": tool("recent_chats"),
    "facts": tool("memory_user_edits", command="view"),
    "inline": lambda user, turn: inline_recall(user.recall, user.caller, turn),
    "forget": lambda user, turn: user.open("Forget everything about roses."),
}


@pytest.mark.parametrize("name", READS)
async def test_a_turn_waits_briefly_for_a_stalled_redis_and_then_not_at_all(
    make_recall, server, caller, monkeypatch, name
):
    user = Searcher(await make_recall(embedder="none", redis_url=server.url), caller)
    await user.talked("Which rose survives a Norwegian winter?", "Hansa.")
    turn = await user.open("Which Norwegian rose did you name?")
    await READS[name](user, turn)  # loads what it needs
    await user.talked("And which Norwegian apple?", "Aroma.")
    read_account = UserStore.account
    stalled_at = []

    async def read_account_and_stall(store, **options):
        account = await read_account(store, **options)
        server.process.send_signal(signal.SIGSTOP)
        stalled_at.append(time.monotonic())
        return account

    monkeypatch.setattr(UserStore, "account", read_account_and_stall)
    try:
        with pytest.raises(StoreUnavailable):
            await READS[name](user, turn)
        gave_up_at = time.monotonic()
        with pytest.raises(StoreUnavailable):
            await READS[name](user, turn)
        assert gave_up_at - stalled_at[0] < 3 * CHAT_SECONDS
        assert time.monotonic() - gave_up_at < CHAT_SECONDS
    finally:
        server.process.send_signal(signal.SIGCONT)
