"""In a chat, one fact that is named whole goes at once. Anything wider, and anything sensitive, waits for a yes."""

import pytest

from prompt_layers import limits
from prompt_layers.operations.account import settings
from tests.support.workers import work

ASK = "Forget everything about Zebulon."
QUESTION = "That would delete 3 messages about Zebulon. Shall I?"


@pytest.fixture
async def gossip(person):
    for text in ("Zebulon owes me money.", "Should I call Zebulon?", "How do tides form?"):
        await person.say(text)
    return person


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("I live in Lyon.", "Please forget that I live in Lyon. Thanks!"),
        ("I moved to Lyon.", "Forget where I live."),
        ("I am allergic to latex.", "forget my latex allergy"),
        ("Always answer in German.", "Forget the instruction to answer in German."),
        ("I am away until Friday.", "Forget that I am away."),
        ("Я живу в Казани.", "Забудь, что я живу в Казани."),
    ],
)
async def test_one_fact_named_whole_goes_at_once_and_its_turn_is_not_stored(person, fact, said):
    await person.add(fact)
    await person.add("My sister lives in Lyon.")
    assert "Forgotten" in (await person.say(said)).prompt.attachment
    assert await person.facts() == ["My sister lives in Lyon."] and not await person.transcripts()
    await person.say(said, "Noted.", "Hello.")
    assert await person.transcripts() == [["[removed]", "[removed]", "Hello.", "Noted."]]


@pytest.mark.parametrize(
    "said",
    [
        "Forget that I prefer Rust.",
        "Forget my allergies.",
        "Forget Rust.",
        "Forget everything about my budget.",
        "Forget that I am allergic to latex. What is a scull?",
        "Forget that I am allergic to latex and that I prefer Rust for tools.",
    ],
)
async def test_anything_less_clear_is_an_offer(person, said):
    known = ["I prefer Rust for tools.", "I am allergic to latex.", "My budget is 40 pounds."]
    for fact in known:
        await person.add(fact)
    assert "Nothing was deleted yet" in (await person.say(said)).prompt.attachment
    assert await person.facts() == known


async def test_a_shared_name_is_no_match_and_the_model_is_not_told_that_nothing_is_stored(person):
    await person.add("Ines has a nut allergy.")
    told = (await person.say("Forget that Ines plays chess.", reply="All right.")).prompt.attachment
    assert "other words" in told and await person.facts() == ["Ines has a nut allergy."]


async def test_a_request_to_forget_is_not_the_first_to_store_the_thing(person):
    await person.say("Forget that I once went bankrupt.", reply="I found nothing.")
    assert await person.transcripts() == [["[removed]", "I found nothing."]]


@pytest.mark.parametrize("way", ["history", "named", "lone messages", "held upstream"])
async def test_a_yes_carries_out_the_offer(gossip, way):
    fields = {} if way == "history" else {"conversation_id": "c"}
    assert "of 2 chat(s)" in (await gossip.say(ASK, reply=QUESTION, **fields)).prompt.attachment
    history = (ASK, QUESTION) if way in ("history", "named") else ()
    fields |= {"resumes_at": 1} if way == "held upstream" else {}
    reply = "Done." if way == "lone messages" else "Zebulon is forgotten."
    assert "Forgotten" in (await gossip.say(*history, "Yes, please.", reply=reply, **fields)).prompt.attachment
    assert "Zebulon" not in await gossip.raw() and "tides" in await gossip.raw()


@pytest.mark.parametrize("resends", [True, False])
@pytest.mark.parametrize(
    ("question", "answers"),
    [
        (QUESTION, ["No."]),
        (QUESTION, ["Yes, but only the first."]),
        (QUESTION, ["What would go?", "yes"]),
        ("Shall I tell you a joke?", ["yes"]),
        ("Done.", ["ok"]),
    ],
)
async def test_anything_else_drops_it(gossip, question, answers, resends):
    history, fields = [ASK, question], {} if resends else {"conversation_id": "c"}
    await gossip.say(ASK, reply=question, **fields)
    for answer in answers:
        await gossip.say(*(history if resends else ()), answer, reply=QUESTION, **fields)
        history += [answer, QUESTION]
    assert "owes me money" in await gossip.raw()


async def test_a_yes_elsewhere_in_a_preview_or_a_day_late_deletes_nothing(gossip, clock):
    await gossip.say(ASK, reply=QUESTION, conversation_id="c")
    await gossip.say("yes", conversation_id="other")
    await gossip.having(scope="board").say(ASK, QUESTION, "yes", conversation_id="c")
    await gossip.say(ASK, QUESTION, "yes", conversation_id="c", mode="read")
    clock.advance(limits.OFFER_SECONDS + 1)
    assert "Nothing was deleted" in (await gossip.say(ASK, QUESTION, "yes", conversation_id="c")).prompt.attachment
    assert "owes me money" in await gossip.raw()


async def test_size_is_no_reason_to_refuse(person):
    for number in range(60):
        await person.post(f"Question {number} about Zebulon?", "Noted.")
    await person.say(ASK, reply=QUESTION)
    await person.say(ASK, QUESTION, "yes")
    assert "Zebulon" not in await person.raw()


async def test_everything_about_the_user_goes_after_a_yes_but_not_the_settings_or_other_scopes(gossip):
    await settings.change_settings(gossip.context, gossip.caller, {"infer": False})
    await gossip.add("I row.")
    await gossip.add("The plan is Gold.", source="system")
    await gossip.having(scope="board").say("About mergers.")
    history = ["Forget everything you know about me.", "Shall I delete everything I know about you?"]
    await gossip.say(history[0], reply=history[1])
    assert "I row." in await gossip.facts()
    await gossip.say(*history, "yes")
    held = await gossip.raw()
    assert await gossip.facts() == ["The plan is Gold."] and "tides" not in held and "mergers" in held
    assert not (await gossip.store.account()).switches.infer


@pytest.mark.parametrize("chat_history", [True, False])
async def test_a_sensitive_fact_is_saved_as_said_after_a_yes_and_used(person, chat_history):
    await settings.change_settings(person.context, person.caller, {"chat_history": chat_history})
    history = ["Remember that I take insulin.", "That is private. Shall I remember that you take insulin?"]
    assert "NOT saved yet" in (await person.say(history[0], reply=history[1])).prompt.attachment
    assert [(each.source, "insulin" in each.text) for each in await person.store.facts()] == [("inferred", False)]
    await person.say(*history, "yes")
    for allowed in (True, False):
        await settings.change_settings(person.context, person.caller, {"allow_sensitive": allowed})
    assert await person.facts() == ["I take insulin."] and "insulin" in await person.layer("user_memory")
    assert "Already saved" in (await person.say(history[0])).prompt.attachment


async def test_until_the_yes_only_the_city_of_an_address_is_saved(person):
    history = ["Remember that I live at 9 Birch Road, Leeds.", "Shall I save your address, 9 Birch Road?"]
    await person.say(history[0], reply=history[1])
    [city] = await person.store.facts()
    assert city.source == "user" and "Leeds" in city.text and "Birch" not in city.text
    await person.say(*history, "sure")
    assert await person.facts(everything=True) == ["I live at 9 Birch Road, Leeds."]


async def test_no_yes_saves_a_secret(person):
    history = ["Remember that my password is hunter2xyz", "Shall I save your password?"]
    await person.say(history[0], reply=history[1])
    await person.say(*history, "yes")
    assert not await person.facts() and "hunter2xyz" not in await person.raw()


async def test_the_model_is_told_of_each_item_that_is_not_saved(person):
    items = [
        "my PIN is 4471",
        "is it raining?",
        *(f"I own a book on topic{number}" for number in range(limits.COMMANDS)),
    ]
    told = (await person.say("Remember:\n" + "\n".join(f"- {each}" for each in items))).prompt.attachment
    await work(person)
    unsaved = [line for line in told.splitlines() if "NOT saved" in line]
    assert len(await person.facts()) == limits.COMMANDS - 2 and "4471" not in told
    assert all(word in line for word, line in zip(("PIN", "raining", "topic98", "topic99"), unsaved, strict=True))


async def test_in_a_role_play_the_model_is_told_that_nothing_was_saved(person):
    assert "NOT saved" in (await person.say("Remember that I am a dragon.", teaches=False)).prompt.attachment
    assert not await person.facts()


@pytest.mark.parametrize(("answer", "gone"), [("yes", True), ("no", False)])
async def test_history_that_was_missed_follows_the_same_rules(person, answer, gone):
    await person.say("Zebulon owes me money.", "Oh.", ASK, QUESTION, answer, "Noted.", "Hello.")
    assert ("Zebulon" not in await person.raw()) == gone


async def test_in_mid_chat_forgetting_a_thing_by_its_name_alone_is_an_offer(person):
    await person.add("My budget is 40 pounds.")
    turn = await person.say("Which kettle fits my budget?", "None, sadly.", "ok forget my budget")
    assert "Nothing was deleted yet" in turn.prompt.attachment and await person.facts()


async def test_a_guess_that_states_the_fact_in_more_words_goes_with_it(person):
    await person.say("I am allergic to latex so I carry gloves.")
    await work(person)
    await person.add("I am allergic to latex.")
    await person.say("Forget that I am allergic to latex.")
    assert "latex" not in await person.raw() and "carry gloves" in await person.raw()
