import pytest

from prompt_layers import limits
from prompt_layers.errors import FactConflict, FactRefused, Forbidden, Invalid, NotFound
from prompt_layers.operations.account import settings, syncing
from prompt_layers.operations.account.syncing import Synced, SyncRecord
from prompt_layers.operations.facts import editing, listing
from prompt_layers.operations.forgetting import deleting, erasing
from tests.support.chat import Person
from tests.support.clock import DAY


async def sync(person, text, as_of, key="invoice_email"):
    return await syncing.sync_facts(
        person.context, person.caller, [SyncRecord(person.caller.owner.user, key, text, as_of)]
    )


async def test_the_model_is_told_what_was_saved_and_what_was_not(person):
    assert "Saved" in (await person.say("Remember that I live in Lyon.")).prompt.attachment
    assert "Already saved" in (await person.say("remember i live in lyon")).prompt.attachment
    refusal = (await person.say("Remember that my card number is 4111 1111 1111 1111.")).prompt.attachment
    assert "NOT saved" in refusal and "4111" not in refusal
    assert len(await person.facts()) == 1


async def test_over_the_api_a_contradiction_needs_replace_or_the_key(person):
    old = await person.add("I live in Lyon.")
    with pytest.raises(FactConflict, match=old.id):
        await person.add("I live in Porto.")
    await person.add("I live in Porto.", replace=True)
    await person.add("I live in Oslo.", key=old.key)
    assert await person.facts() == ["I live in Oslo."]
    assert len(await person.facts(everything=True)) == 3


async def test_on_conflict_refuse_keeps_the_first(make_context, caller):
    person = Person(await make_context(on_conflict="refuse"), caller)
    await person.say("Remember that I live in Lyon.")
    assert "NOT saved" in (await person.say("Remember that I live in Porto.")).prompt.attachment
    assert await person.facts() == ["I live in Lyon."]


@pytest.mark.parametrize("scope", ["", "billing"])
async def test_the_crm_takes_the_old_address_out_of_every_layer_of_a_running_conversation(person, clock, scope):
    customer = person.having(scope=scope)
    await customer.say("Remember that my invoice email is old@acme.example.")
    await customer.say("Did the March invoice reach old@acme.example?")
    await customer.quote_all()
    assert "old@" in (await customer.say("About my account")).prompt.memory

    assert await sync(person, "The invoice email is new@acme.example.", clock() - DAY) == Synced(1, 0, 0)

    memory = (await customer.say("About my account", "Noted.", "Where do invoices go?")).prompt.memory
    assert "new@acme.example" in memory and "old@" not in memory
    told = (await customer.say("Remember that my invoice email is other@acme.example.")).prompt.attachment
    assert "NOT saved" in told and await customer.facts() == ["The invoice email is new@acme.example."]


async def test_a_sync_ignores_older_records_and_does_not_bring_back_what_was_deleted(person, clock):
    now = clock()
    await sync(person, "The invoice email is b@acme.example.", now - 10)
    assert await sync(person, "The invoice email is a@acme.example.", now - 20) == Synced(0, 0, 1)
    assert await sync(person, None, now - 5) == Synced(0, 1, 0)
    assert await sync(person, "The invoice email is b@acme.example.", now - 10) == Synced(0, 0, 1)
    await sync(person, "The invoice email is c@acme.example.", now - 1)
    [fact] = await person.store.facts()
    await deleting.delete_fact(person.context, person.caller, fact.id)
    assert await sync(person, fact.text, now - 1) == Synced(0, 0, 1)
    assert not await person.facts(everything=True)


async def test_a_users_key_cannot_touch_system_facts(person):
    fact = await person.add("The plan is Gold.", source="system", key="plan")
    user = person.having(authority="user")
    for attempt in (
        user.add("The plan is Free.", source="system"),
        editing.edit_fact(user.context, user.caller, fact.id, text="The plan is Free."),
        deleting.delete_fact(user.context, user.caller, fact.id),
        syncing.sync_facts(user.context, user.caller, []),
    ):
        with pytest.raises(Forbidden):
            await attempt
    assert "NOT deleted" in (await person.say("Forget that the plan is Gold.")).prompt.attachment
    assert (await erasing.erase(user.context, user.caller)).kept == [fact]
    assert await person.facts() == ["The plan is Gold."]


async def test_an_old_statement_never_displaces_a_newer_one(person, clock):
    await person.add("I live in Porto.", source="inferred")
    with pytest.raises(FactConflict, match="newer"):
        await person.add("I live in Lyon.", said_at=clock() - 400 * DAY, replace=True)
    assert await person.facts() == ["I live in Porto."]


async def test_a_correction_keeps_the_id_and_hides_the_old_wording(person):
    await person.say("Remember that my supplier is Halvorsen.")
    await person.say("My supplier is Halvorsen. When do they deliver?")
    await person.quote_all()
    [old] = await person.store.facts()
    new = await editing.edit_fact(person.context, person.caller, old.id, text="My supplier is Okonkwo.")
    memory = (await person.prompt()).memory
    assert new.id == old.id and "Okonkwo" in memory and "Halvorsen" not in memory and "do they deliver" in memory


async def test_confirming_a_guess_makes_it_the_users_word(person):
    guess = await person.add("I prefer window seats.", source="inferred")
    assert "(guess," in await person.layer("user_memory")
    assert (await editing.confirm_fact(person.context, person.caller, guess.id)).source == "user"
    assert "(guess," not in await person.layer("user_memory")


async def test_an_expired_fact_leaves_a_running_conversation_and_its_snippet(person, clock):
    await person.say("Remember that I am staying at Hotel Miramar until Friday.")
    await person.quote_all()
    clock.now = (await person.store.facts())[0].expires_at - 60
    assert "Miramar" in (await person.say("Dinner?")).prompt.memory
    clock.advance(120)
    assert "Miramar" not in (await person.say("Dinner?", "Noted.", "Nearby?")).prompt.memory
    assert not await person.facts() and await person.facts(everything=True)


async def test_a_scope_sees_its_own_first_and_changes_nothing_outside(person):
    outside = await person.add("I live in Lyon.")
    board = person.having(scope="board", confined=True)
    inside = await board.add("I live in Porto.")
    assert "Porto" in await board.layer("user_memory") and "Lyon" not in await board.layer("user_memory")
    assert await person.facts() == ["I live in Lyon."]
    with pytest.raises(Forbidden):
        await deleting.delete_fact(board.context, board.caller, outside.id)
    with pytest.raises(NotFound):
        await deleting.delete_fact(person.context, person.caller, inside.id)


async def test_what_was_stored_while_sensitive_things_were_allowed_is_not_used_afterwards(person):
    await settings.change_settings(person.context, person.caller, {"allow_sensitive": True})
    await person.add("I take sertraline for my depression.")
    assert "sertraline" in await person.layer("user_memory")
    await settings.change_settings(person.context, person.caller, {"allow_sensitive": False})
    assert "sertraline" not in await person.layer("user_memory")


async def test_an_app_sets_its_users_defaults(make_context, caller):
    person = Person(await make_context(apps={"default": {"saved_memory": False}}), caller)
    with pytest.raises(FactRefused, match="switched off"):
        await person.add("I juggle.")
    await settings.change_settings(person.context, caller, {"saved_memory": True})
    assert (await person.add("I juggle.")).text == "I juggle."


async def test_at_the_limit_a_guess_makes_room_and_then_facts_are_refused(person, monkeypatch):
    monkeypatch.setattr(limits, "ACTIVE_FACTS", 2)
    await person.add("I like jazz.", source="inferred")
    await person.add("I speak Polish.")
    await person.add("I play the oboe.")
    with pytest.raises(FactRefused, match="2 active facts"):
        await person.add("I own a kayak.")
    with pytest.raises(FactRefused, match="500 characters"):
        await person.add("x" * 501)
    assert await person.facts() == ["I speak Polish.", "I play the oboe."]


async def test_facts_come_in_pages(person):
    added = [await person.add(f"Shelf {n} holds part P{n}.", key=f"shelf_{n}") for n in range(3)]
    first = await listing.list_facts(person.context, person.caller, limit=2)
    rest = await listing.list_facts(person.context, person.caller, after=first.items[-1].id)
    assert ([*first.items, *rest.items], first.has_more, rest.has_more) == (added, True, False)
    with pytest.raises(Invalid):
        await listing.list_facts(person.context, person.caller, after="nothing")
