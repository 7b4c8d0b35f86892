"""What a search finds. Every test runs against both indexes."""

from dataclasses import replace

import pytest

from prompt_layers.errors import Invalid
from prompt_layers.operations.account import settings
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.records import Owner, Snippet, Summary, Turn
from tests.support.clock import DAY
from tests.support.recall import Searcher

ROSE = ("Which rose survives a Norwegian winter?", "The cultivar Hansa is hardy to minus forty.")
PRUNING = ("How do I prune a rose?", "Cut above an outward bud.")
RUST = ("Explain Rust lifetimes.", "They name how long a borrow lasts.")


@pytest.fixture(params=["local", "milvus"])
async def user(request, make_recall, caller):
    uri = request.getfixturevalue("milvus_uri") if request.param == "milvus" else None
    searcher = Searcher(await make_recall(milvus_uri=uri), caller)
    yield searcher
    # Or a Milvus that failed would pass for one that works, through the fall-back to keywords.
    assert searcher.recall.state() == "ok"


@pytest.fixture
async def gardener(user):
    await user.talked(*ROSE, days_ago=40, id="rose", title="Hardy roses")
    await user.talked(*PRUNING, days_ago=6)
    await user.talked(*RUST, days_ago=1)
    return user


async def test_a_message_is_found_by_meaning_without_a_shared_word(gardener):
    hit = (await gardener.hits("flowers for a cold Scandinavian climate"))[0]
    assert (hit.type, hit.conversation_id, hit.title, hit.outdated) == ("message", "rose", "Hardy roses", False)


async def test_an_answer_is_found_through_its_question_and_nothing_is_padded_in(gardener):
    assert (await gardener.found("pruning roses"))[:2] == list(PRUNING)
    assert set(await gardener.found("Rust lifetimes")) == set(RUST)
    assert await gardener.found("football scores") == []


async def test_time_applies_before_ranking(gardener, clock):
    assert await gardener.found("rose for a cold winter", limit=1, since=clock() - 7 * DAY) == [PRUNING[0]]
    assert set(await gardener.found("prune a rose", until=clock() - 7 * DAY)) == set(ROSE)


async def test_a_time_in_the_query_narrows_it_unless_nothing_of_that_time_matches(gardener):
    assert set(await gardener.found("the rose for a cold winter that we discussed last week")) == set(PRUNING)
    assert set(await gardener.found("roses in January")) == set(ROSE)
    assert (await gardener.found("Hansa last week"))[0] == ROSE[1]
    assert await gardener.found("What did we talk about yesterday?") == list(RUST)


async def test_a_date_is_also_found_as_the_words_of_a_message(user):
    await user.talked("Draft the budget for January 2026: travel is capped.", days_ago=200)
    await user.talked("Budget airlines to Rome?", days_ago=45)
    assert "travel is capped" in (await user.found("budget January 2026"))[0]


async def test_words_are_found_in_any_script_and_form(user):
    texts = {
        "火锅": "成都哪家火锅最好吃",
        "猫": "我养了一只猫叫咪咪",
        "ипотека": "Посчитай проценты ипотеки",
        "борщи": "Как сварить борщ",
        "buy": "I bought it",
    }
    for text in texts.values():
        await user.talked(text)
    for query, text in texts.items():
        assert (await user.found(query))[0] == text


async def test_identifiers_match_exactly(user):
    await user.talked("The log says ERR_9000")
    await user.talked("See logs/ERR_4711.txt")
    await user.talked("The log says that the server failed with an error")
    assert await user.found("err_4711") == ["See logs/ERR_4711.txt"]
    assert (await user.found("the log says the server failed with ERR_4711"))[0] == "See logs/ERR_4711.txt"
    assert await user.found("ERR_1234") == []


async def test_a_long_message_is_found_by_its_last_passage_and_once(user):
    filler = "The committee reviewed the quarterly figures and approved the minutes. " * 60
    text = filler + "\n\n" + "The puppy must be vaccinated against rabies, and the vet will check its paws. " * 6
    await user.talked(text.strip())
    await user.talked(*RUST)
    assert await user.found("dog immunisation") == [text.strip()]
    assert await user.found("quarterly figures") == [text.strip()]


async def test_a_message_is_found_by_keyword_before_it_is_embedded(gardener):
    assert await gardener.found("Zephyrine") == []
    await gardener.talked("Zephyrine is a thornless rose.", indexed=False)
    assert (await gardener.found("thornless rose"))[0] == "Zephyrine is a thornless rose."


async def test_search_keeps_to_the_user_and_the_scope(user):
    odd = 'board" or scope != "'
    await user.having(scope=odd).talked("The Zephyrine merger closes soon.")
    await user.talked("A merger is two firms joining.")
    assert len(await user.having(scope=odd).found("merger")) == 2
    assert await user.found("merger") == await user.having(scope="board").found("merger")
    assert await user.found("merger") == ["A merger is two firms joining."]
    neighbour = user.having(owner=Owner("default", user.caller.owner.user + "1"))
    await neighbour.talked(*RUST)
    assert await neighbour.found("merger") == []


async def test_what_another_process_deletes_is_gone_at_once(gardener, make_context):
    other = await make_context(milvus_uri=gardener.context.config.milvus_uri)
    assert ROSE[1] in await gardener.found("Hansa")
    await deleting.delete_conversation(other, gardener.caller, "rose")
    assert await gardener.found("Hansa") == []
    await deleting.forget(other, gardener.caller, "Rust lifetimes")
    assert await gardener.found("Rust lifetimes") == []
    await erasing.erase(other, gardener.caller)
    await gardener.talked("A rose by any other name.", id="rose")
    assert await gardener.found("rose") == ["A rose by any other name."]


async def test_a_regenerated_reply_replaces_the_old_one(user):
    await user.talked("Name a tree.", "The baobab.", id="tree")
    assert (await user.found("baobab"))[0] == "The baobab."
    await user.say("Name a tree.", reply="The sequoia.", conversation_id="tree")
    await user.index()
    assert "The baobab." not in await user.found("baobab")
    assert (await user.found("sequoia"))[0] == "The sequoia."


async def test_a_summary_is_a_hit_only_where_its_messages_are_gone(user):
    conversation = await user.talked(*ROSE)
    change = user.store.change(await user.store.account())
    change.set_summary(conversation, Summary("Garden plans", (Snippet("m", ROSE[0], conversation.created_at),)))
    await change.commit()
    assert {hit.type for hit in await user.hits("Norwegian rose")} == {"message"}

    change = user.store.change(await user.store.account())
    change.deletes()
    change.rewrite(replace(conversation, archived=1), {0: Turn(())}, bury=False)
    await change.commit()
    await user.index()
    [hit] = await user.hits("flowers for a cold Scandinavian climate")
    assert (hit.type, hit.message_id, hit.text) == ("summary", None, f"Garden plans\n{ROSE[0]}")
    assert await user.found("Hansa") == []


async def test_the_statement_of_a_superseded_fact_is_marked(user, clock):
    await user.say("Remember that I live in Lisbon.")
    clock.advance(days=1)
    await user.say("Remember that I live in Oslo.")
    marks = {hit.text: hit.outdated for hit in await user.hits("where I live") if hit.role == "user"}
    assert marks == {"Remember that I live in Lisbon.": True, "Remember that I live in Oslo.": False}


async def test_there_is_no_search_without_chat_history(gardener):
    await settings.change_settings(gardener.context, gardener.caller, {"chat_history": False})
    assert await gardener.found("rose") == []


async def test_bad_requests_name_their_fault_and_odd_queries_are_answered(gardener):
    for query, options, cause in (
        (" ", {}, "empty"),
        ("x" * 2001, {}, "2000"),
        ("rose", {"limit": 0}, "limit"),
        ("rose", {"since": 2, "until": 1}, "later"),
    ):
        with pytest.raises(Invalid, match=cause):
            await gardener.hits(query, **options)
    for query in ("???", "\ud83d", "\0", "999 years ago", "on 31 February 2025"):
        assert await gardener.found(query) == []
