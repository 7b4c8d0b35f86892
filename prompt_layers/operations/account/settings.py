"""The user's four switches."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Switches


async def get_settings(context: MemoryContext, caller: Caller) -> Switches:
    caller.require_whole_user("read settings")
    return (await context.store.user(caller.owner).account()).switches


async def change_settings(context: MemoryContext, caller: Caller, switches: Mapping[str, bool]) -> Switches:
    """What is stored stays: a switch that goes off stops its use, and one that comes back on resumes it."""
    caller.require_whole_user("change settings")
    if unknown := switches.keys() - asdict(Switches()).keys():
        raise Invalid(f"There is no setting {min(unknown)!r}.")
    user = context.store.user(caller.owner)

    async def attempt() -> Switches:
        account = await user.account()
        if switches:
            change = user.change(account)
            if switches.get("chat_history") is False:
                change.deletes()
            change.set_switches(switches)
            await change.commit()
        return replace(account.switches, **switches)

    return await retrying(attempt)
