import pytest

from prompt_layers.operations.account.settings import change_settings
from prompt_layers.operations.forgetting.deleting import delete_insight
from tests.support.chat import Person
from tests.support.workers import POSTGRES, SCATTERED, SOURDOUGH
from workers.jobs import insights


async def test_each_scope_has_its_own_insights_which_cite_their_messages(desk):
    baking = await desk.store_each(SOURDOUGH)
    await desk.store_each(SCATTERED)
    await desk.within("work").store_each(POSTGRES)
    await desk.work()
    home, work = sorted(await desk.user.insights(), key=lambda insight: insight.scope)
    assert "sourdough" in home.text and (work.scope, "Postgres" in work.text) == ("work", True)
    assert {source.conversation_id for source in home.sources} == {each.id for each in baking}
    assert (home.first_seen, home.last_seen) == (baking[-1].created_at, baking[0].created_at)


async def test_one_long_chat_makes_none(desk):
    await desk.store(*(text for question in SOURDOUGH * 3 for text in (question, "Sure.")))
    await desk.store_each(SCATTERED)
    await desk.work()
    assert await desk.user.insights() == []


async def test_an_insight_keeps_its_id_while_its_theme_grows(desk):
    await desk.store_each(SOURDOUGH[:4], days_ago=5)
    await desk.work()
    (before,) = await desk.user.insights()
    await desk.store_each(SOURDOUGH[4:])
    await desk.work()
    (after,) = await desk.user.insights()
    assert (after.id, len(before.sources), len(after.sources)) == (before.id, 4, 6)


async def test_a_deleted_insight_does_not_come_back_though_the_theme_goes_on(desk):
    await desk.store_each(SOURDOUGH[:4] + POSTGRES, days_ago=5)
    await desk.work()
    baking = next(each for each in await desk.user.insights() if "sourdough" in each.text)
    await delete_insight(desk.context, desk.caller, baking.id)
    await desk.store_each(SOURDOUGH)
    await desk.work()
    assert ["Postgres" in each.text for each in await desk.user.insights()] == [True]


async def test_none_are_made_while_inference_is_off(desk):
    await desk.store_each(SOURDOUGH)
    await change_settings(desk.context, desk.caller, {"infer": False})
    await desk.work()
    assert await desk.user.insights() == []


async def test_a_long_history_is_sampled_from_end_to_end(desk, monkeypatch):
    monkeypatch.setattr(insights, "CONVERSATIONS", 10)
    await desk.store_each(SOURDOUGH * 5)
    await desk.work()
    (insight,) = await desk.user.insights()
    assert len(insight.sources) == 10 and insight.last_seen - insight.first_seen > 20 * 86_400


@pytest.mark.parametrize("said", ["Thanks, that is great!", "Hello", "Remember that my parrot is Quill."])
async def test_small_talk_and_commands_make_none_however_often_said(desk, said):
    await desk.store_each([said] * 6)
    await desk.work()
    assert await desk.user.insights() == []


async def test_sensitive_words_leave_the_prompt_once_they_are_no_longer_allowed(desk):
    person = Person(desk.context, desk.caller)
    await change_settings(desk.context, desk.caller, {"allow_sensitive": True})
    await desk.store_each(["tengo depresión y tomo sertralina, puedo beber alcohol?"] * 4)
    await desk.work()
    assert [each.sensitive for each in await desk.user.insights()] == [True]
    assert "sertralina" in await person.layer("recent_conversations")
    await change_settings(desk.context, desk.caller, {"allow_sensitive": False})
    assert await person.layer("recent_conversations") == await person.layer("user_insights") == ""
