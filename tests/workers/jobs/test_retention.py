from tests.support.workers import SOURDOUGH, Desk
from workers.jobs import retention


async def test_old_conversations_go_with_their_guesses_and_stated_facts_stay(make_context, caller, monkeypatch):
    monkeypatch.setattr(retention, "_CONVERSATIONS", 2)
    desk = Desk(await make_context(retention_days=30), caller)
    await desk.store("I prefer green tea.", days_ago=40)
    await desk.within("board").store("Remember that my dog is called Biscuit.", days_ago=50)
    await desk.store_each(SOURDOUGH, days_ago=60)
    young = await desk.store("About bees", days_ago=29)
    await desk.work()
    assert [each.id for each in await desk.user.all_conversations()] == [young.id]
    assert ["Biscuit" in text for text in await desk.facts()] == [True] and await desk.user.insights() == []


async def test_past_verbatim_days_only_the_summary_and_what_was_derived_are_left(make_context, caller, clock):
    desk = Desk(await make_context(verbatim_days=14), caller)
    old = await desk.store("I prefer green tea. Which kettle holds its heat?", "A Zojirushi.")
    await desk.store_each(SOURDOUGH)
    await desk.work()
    derived = await desk.summary(old), await desk.user.facts(), [each.id for each in await desk.user.insights()]
    assert all(derived)

    clock.advance(days=20)
    young = await desk.store("About bees")
    await desk.work()
    assert [turn.messages for turn in await desk.user.turns(old.ref)] == [()]
    assert (await desk.user.turns(young.ref))[0].messages
    assert (await desk.summary(old), await desk.user.facts(), [e.id for e in await desk.user.insights()]) == derived


async def test_an_old_import_is_summarised_before_its_messages_go(make_context, caller):
    desk = Desk(await make_context(verbatim_days=14), caller)
    for age, subject in ((100, "bees"), (200, "tides")):
        old = await desk.store(f"About {subject}", days_ago=age)
        await desk.work()
        assert (await desk.summary(old)).title == f"About {subject}"
        assert [turn.messages for turn in await desk.user.turns(old.ref)] == [()]
