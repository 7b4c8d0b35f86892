import json
import uuid
from dataclasses import replace

import pytest

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.chat import Outcome, ToolUse
from prompt_layers.errors import FactConflict, FactRefused, Forbidden, Invalid, NotFound, Stale
from prompt_layers.language import team_commands
from prompt_layers.operations.account import merging, settings, syncing, team_transfer
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.teams import members
from prompt_layers.operations.teams.access import for_team
from prompt_layers.operations.tools.memory_tools import run_tool
from prompt_layers.operations.turn import inspecting, reply_sources
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Origin, Owner
from prompt_layers.search.service import SearchService
from prompt_layers.store.teams import TeamStore
from tests.support.chat import Person

SECRET = "The merger is called Zephyrine."


class Shop:
    """An app in which Ann and Bob are on the board, and Eve is not."""

    def __init__(self, context):
        self.context = context
        self.app = Caller(Owner(f"shop-{uuid.uuid4().hex}", "default"), authority="app")
        self.ann, self.bob, self.eve = (self.user(name) for name in ("ann", "bob", "eve"))
        self.key = Person(context, self.app)

    def user(self, name):
        return Person(self.context, Caller(Owner(self.app.owner.app, name), authority="user", key_id=f"key-{name}"))

    async def join(self, team, *names):
        for name in names:
            await members.add_member(self.context, self.app, team, name)

    async def remove(self, team, name):
        await members.remove_member(self.context, self.app, team, name)

    async def members(self, team="board"):
        return (await members.list_members(self.context, self.app, team)).items

    async def team(self, person, name="board"):
        return Person(self.context, await for_team(self.context, person.caller, name, writes=True))


@pytest.fixture
async def shop(context):
    made = Shop(context)
    await made.join("board", "ann", "bob")
    return made


async def test_a_running_conversation_follows_each_change(shop, context):
    board = await shop.team(shop.ann)
    texts = []

    async def next_prompt():
        texts.append(f"Question {len(texts)}")
        turn = await shop.bob.say(*texts)
        texts.append("Noted.")
        return turn.prompt.memory

    await shop.bob.add("I keep bees.")
    assert "team_memory" not in await next_prompt()
    fact = await board.add(SECRET)
    first = await next_prompt()
    assert first.index("Zephyrine. (team board, told") < first.index("<user_memory>")
    assert await next_prompt() == first
    assert "Zephyrine" not in await shop.bob.raw() + (await shop.eve.prompt()).memory
    await editing.retire_fact(context, board.caller, fact.id)
    assert "Zephyrine" not in await next_prompt()
    await editing.restore_fact(context, board.caller, fact.id)
    assert "Zephyrine" in await next_prompt()
    await shop.remove("board", "bob")
    assert "Zephyrine" not in await next_prompt()
    await shop.join("board", "bob")
    assert "Zephyrine" in await next_prompt()
    await deleting.delete_fact(context, board.caller, fact.id)
    assert "Zephyrine" not in await next_prompt() + await board.raw()


async def test_only_an_app_with_teams_pays_a_further_trip(shop, person, monkeypatch):
    await (await shop.team(shop.ann)).add(SECRET)
    await shop.bob.say("Hello")
    asked = []
    seen_by = TeamStore.seen_by
    monkeypatch.setattr(TeamStore, "seen_by", lambda *given, **more: asked.append(1) or seen_by(*given, **more))
    await person.having(owner=Owner(uuid.uuid4().hex, "ann")).say("Hello")
    assert not asked
    await shop.bob.say("Hello", "Noted.", "Again")
    assert len(asked) == 1


async def test_a_reply_names_the_team_facts_that_it_was_given_only_to_a_member(shop, context):
    await (await shop.team(shop.ann)).add(SECRET)
    await shop.bob.say("Hello")
    records = (await inspecting.list_requests(context, shop.bob.caller)).items
    [given] = await reply_sources.sources_of(context, shop.bob.caller, records)
    assert [(each.team, each.fact.text) for each in given.team_facts] == [("board", SECRET)]
    await shop.remove("board", "bob")
    assert "Zephyrine" not in repr(await reply_sources.sources_of(context, shop.bob.caller, records))


async def test_a_debug_record_shows_a_teams_facts_only_to_a_member(shop, context):
    await (await shop.team(shop.ann)).add(SECRET)
    turn = await shop.bob.open("Hello")
    viewed = await run_tool(SearchService(context), shop.bob.caller, "memory_user_edits", '{"command":"view"}', turn)
    assert "Zephyrine" in viewed
    await store_turn(turn, Outcome("Hi.", tool_uses=(ToolUse("memory_user_edits", "{}", viewed, 1),)))
    assert "Zephyrine" in repr(await inspecting.get_request(context, shop.bob.caller, turn.given.request_id))
    await shop.remove("board", "bob")
    assert "Zephyrine" not in repr(await inspecting.get_request(context, shop.bob.caller, turn.given.request_id))


async def test_members_change_only_their_own_facts(shop, context):
    anns, bobs = await shop.team(shop.ann), await shop.team(shop.bob)
    fact = await anns.add("The launch is in Oslo.", key="launch")
    for change in (editing.retire_fact, editing.confirm_fact, deleting.delete_fact):
        with pytest.raises(Forbidden):
            await change(context, bobs.caller, fact.id)
    with pytest.raises(FactConflict):
        await bobs.add("The launch is in Riga.", key="launch")
    await bobs.add("The launch is in Oslo.", key="launch")
    [kept] = await bobs.store.facts()
    assert (kept.author, kept.origins) == ("ann", fact.origins)
    assert (await deleting.forget(context, bobs.caller, "launch")).kept == [kept]
    with pytest.raises(NotFound):
        await shop.team(shop.eve)
    with pytest.raises(Forbidden):
        await shop.team(shop.ann, "everyone")
    await (await shop.team(shop.key)).add("The launch is in Riga.", key="launch")
    assert await anns.facts() == ["The launch is in Riga."]


async def test_a_write_in_flight_fails_once_its_member_or_team_is_gone(shop, context):
    board = await shop.team(shop.ann)
    fact = await board.add(SECRET)
    await shop.remove("board", "ann")
    change = board.store.change(await board.store.account())
    change.expect_member("ann")
    change.put_facts([fact])
    with pytest.raises(Stale):
        await change.commit()
    await erasing.erase_team(context, shop.app, "board")
    change = board.store.change(await board.store.account())
    change.put_facts([fact])
    with pytest.raises(Stale):
        await change.commit()


async def test_ends_scopes_privacy_and_switches_hold(shop, context, clock):
    board = await shop.team(shop.ann)
    await board.add(SECRET, expires_at=clock() + 600)
    await board.having(scope="finance").add("The auditor is Quillon.")
    for text in ("I have diabetes.", "The password is hunter2!x"):
        with pytest.raises(FactRefused):
            await board.add(text)
    assert "Quillon" in await shop.bob.having(scope="finance").layer("team_memory")
    assert "Quillon" not in (await shop.bob.say("Hello")).prompt.memory
    await settings.change_settings(context, shop.ann.caller, {"saved_memory": False})
    assert not await shop.ann.layer("team_memory")
    clock.advance(days=0.01)
    assert "Zephyrine" not in (await shop.bob.say("Hello", "Noted.", "Again")).prompt.memory


async def test_a_record_for_everyone_outranks_a_users_word(shop, context, clock):
    await shop.eve.add("I work at Initech.")
    record = syncing.SyncRecord("everyone", "employer", "I work at Globex.", clock(), is_team=True)
    await syncing.sync_facts(context, shop.app, [record])
    memory = (await shop.eve.prompt()).memory
    assert "Globex" in memory and "Initech" not in memory
    await syncing.sync_facts(context, shop.app, [replace(record, text=None, as_of=clock() + 1)])
    memory = (await shop.eve.prompt()).memory
    assert "Globex" not in memory and "Initech" in memory
    with pytest.raises(NotFound):
        await syncing.sync_facts(context, shop.app, [replace(record, user="nobody")])


async def test_a_large_team_leaves_room_and_shows_what_bears_on_the_opening(shop, context):
    board = await shop.team(shop.ann)
    fact = await board.add(SECRET)
    newer = replace(fact, confirmed_at=fact.confirmed_at + 1)
    change = board.store.change(await board.store.account())
    change.put_facts(replace(newer, id=f"fact_{n}", text=f"Shelf {n} holds paper.") for n in range(300))
    await change.commit()
    await shop.bob.add("I keep bees.")
    first = (await shop.bob.say("What about the merger?")).prompt.memory
    assert "Zephyrine" in first and "bees" in first and context.tokens.count(first) <= 1_500
    assert (await shop.bob.say("What about the merger?", "Noted.", "And?")).prompt.memory == first


@pytest.mark.parametrize(
    ("said", "team"),
    [
        ("Remember for the team that we deploy on Tuesdays.", ""),
        ("Hi! Please remember this for our team: we deploy on Tuesdays.", ""),
        ("Remember for the whole team that we deploy on Tuesdays.", ""),
        ("Remember for the sales team that we deploy on Tuesdays.", "sales"),
        ("Remember for team sales: we deploy on Tuesdays.", "sales"),
        ("For the team, remember that we deploy on Tuesdays.", ""),
        ("Запомни для команды, что мы используем Postgres.", ""),
        ("帮团队记住：我们使用Postgres。", ""),
        ("Remember that I bought pizza for the team.", None),
        ("Remember that our team uses Quillbase.", None),
    ],
)
def test_a_remember_is_for_a_team_only_if_it_says_so(said, team):
    [command] = team_commands.detect(said)
    assert command.team == team and command.quote in said


def test_a_quoted_remember_is_no_command():
    assert not team_commands.detect('Translate: "Remember for the team that we deploy on Tuesdays."')


@pytest.mark.parametrize(
    "question", ["Shall I save for the board team that you deploy on Tuesdays?", "Should I save that for the team?"]
)
async def test_remembering_for_the_team_waits_for_a_yes(shop, question):
    said = "Remember for the team that we deploy on Tuesdays."
    assert "NOT saved yet" in (await shop.ann.say(said, reply=question)).prompt.attachment
    assert not await shop.bob.layer("team_memory")
    assert "Saved for the team board" in (await shop.ann.say(said, question, "Yes")).prompt.attachment
    assert "We deploy on Tuesdays." in await shop.bob.layer("team_memory")
    assert not await shop.ann.facts()


async def test_a_chat_shares_nothing_where_the_team_is_unclear_or_closed(shop):
    said = "Remember for the team that we deploy on Tuesdays."
    question = "Shall I save that for the team?"
    assert "in no team" in (await shop.eve.say(said)).prompt.attachment
    to_all = await shop.ann.having(authority="app").say("Remember for everyone that we deploy on Tuesdays.")
    assert "NOT saved" in to_all.prompt.attachment and not to_all.offers
    await shop.bob.say(said, reply=question)
    await shop.remove("board", "bob")
    assert "NOT saved" in (await shop.bob.say(said, question, "Yes")).prompt.attachment
    await shop.join("sales", "ann")
    assert "board, sales" in (await shop.ann.say(said)).prompt.attachment
    assert not await shop.ann.layer("team_memory")


async def test_erasing_a_user_takes_their_name_off_teams_that_they_have_left_too(shop, context):
    board = await shop.team(shop.ann)
    await board.add(SECRET)
    await shop.join("sales", "ann")
    await shop.remove("board", "ann")
    assert json.loads(await shop.ann.export())["teams"] == {"sales": []}
    await erasing.erase(context, shop.ann.caller)
    [fact] = await board.store.facts()
    assert (fact.text, fact.author, fact.origins) == (SECRET, None, (Origin(),))
    assert not await shop.members("sales")


async def test_a_merge_passes_on_memberships_and_authorship(shop, context):
    board = await shop.team(shop.ann)
    await board.add(SECRET)
    await merging.merge_users(context, Caller(shop.eve.caller.owner), shop.ann.caller.owner)
    assert await shop.members() == ["bob", "eve"]
    assert [fact.author for fact in await board.store.facts()] == ["eve"]


async def test_a_deleted_team_is_gone_and_its_name_admits_no_former_member(shop, context):
    board = await shop.team(shop.ann)
    await board.add(SECRET)
    exported = await team_transfer.export_team(context, shop.app, "board")
    await erasing.erase_team(context, shop.app, "board")
    assert "Zephyrine" not in await board.raw() + await shop.bob.layer("team_memory")
    assert not (await members.list_teams(context, shop.app)).items
    await shop.join("board", "eve")
    await team_transfer.import_team(context, shop.app, "board", exported)
    assert "Zephyrine" in await shop.eve.layer("team_memory") and not await shop.bob.layer("team_memory")
    await erasing.erase_team(context, shop.app, "board")
    await team_transfer.import_team(context, shop.app, "board", exported)
    assert await team_transfer.export_team(context, shop.app, "board") == exported
    with pytest.raises(Invalid):
        await team_transfer.import_team(context, shop.app, "board", (await shop.ann.export()).encode())


@pytest.mark.parametrize(
    ("limit", "most", "team", "user"),
    [("TEAMS", 1, "sales", "eve"), ("TEAM_MEMBERS", 2, "board", "eve"), ("TEAMS_OF_A_USER", 1, "sales", "ann")],
)
async def test_the_limits_hold(shop, monkeypatch, limit, most, team, user):
    monkeypatch.setattr(limits, limit, most)
    await shop.join("board", "ann")
    with pytest.raises(Invalid, match="at most"):
        await shop.join(team, user)
