"""Exporting a team, with its members and facts, and importing that file."""

import msgspec

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid
from prompt_layers.operations.account.export_format import VERSION, ExportedFact, ExportedTeam, converted
from prompt_layers.operations.account.profile_writing import AddedProfile, Profile, add_profile
from prompt_layers.operations.account.restoring import restored_fact
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.teams.access import for_team, require_manager
from prompt_layers.operations.teams.members import add_member
from prompt_layers.records import EVERYONE


async def export_team(context: MemoryContext, caller: Caller, team: str) -> bytes:
    require_manager(caller, "export a team")
    owner = (await for_team(context, caller, team, writes=False)).owner
    teams = context.store.teams(owner.app)
    members: list[str] = []
    while page := await teams.members(team, limits.PAGE_ITEMS, members[-1] if members else None):
        members += page
    facts = [converted(fact, ExportedFact) for fact in await context.store.user(owner).facts()]
    return msgspec.json.encode(ExportedTeam("memstrata-team", VERSION, owner.app, team, members, facts)) + b"\n"


async def import_team(context: MemoryContext, caller: Caller, team: str, data: bytes) -> AddedProfile:
    """Adds the facts that are missing. The file's members are added only if the team does not exist yet.

    So an old file does not let in someone who has been removed since.
    """
    require_manager(caller, "import a team")
    try:
        given = msgspec.json.decode(data, type=ExportedTeam)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"This is not the export of a team: {error}") from None
    if given.version > VERSION:
        raise Invalid(f"The export has format {given.version}, and this release reads format {VERSION}.")
    if team != EVERYONE and not await context.store.teams(caller.owner.app).exists(team):
        for member in given.members:
            await add_member(context, caller, team, member)
    caller = await for_team(context, caller, team, writes=True)
    facts = [restored_fact(each, caller.scope) for each in given.facts if each.source != "inferred"]
    profile = Profile(facts, (), (), None, None, None, from_file=True)
    return await add_profile(context, caller, await ImportGuard.start(context, caller.owner), profile)
