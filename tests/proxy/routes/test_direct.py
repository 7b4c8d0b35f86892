"""Memory without the proxy."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chatting import transcripts
from tests.support.keyed import fact_texts, store


def said(text, message_id=None):
    return {"role": "user", "content": text, "id": message_id}


def reply(text, message_id=None):
    return {"role": "assistant", "content": text, "id": message_id}


def append(user, *messages, to="c1"):
    return user.memory("POST", f"/conversations/{to}/messages", {"messages": messages})


def kinds(answer):
    return [notice["kind"] for notice in answer["notices"]]


def context(user, text="Hello"):
    return user.memory("POST", "/context", {"messages": [said(text)]})


def test_the_context_has_the_layers_of_a_chat_and_neither_stores_nor_obeys(user, upstream):
    user.memory("POST", "/facts", {"text": "I keep bees."})
    found = context(user, "Forget that I keep bees.")
    assert "I keep bees." in found["text"] and "user_memory" in [layer["name"] for layer in found["layers"]]
    assert all(layer["text"] in found["text"] for layer in found["layers"])
    assert (fact_texts(user), transcripts(user), upstream.received) == (["I keep bees."], [], [])


def test_the_context_follows_scopes_switches_and_the_mode(user):
    user.having(scope="work").memory("POST", "/facts", {"text": "My desk is in the Annex."})
    assert "Annex" in context(user.having(scope="work"))["text"] and "Annex" not in context(user)["text"]
    assert context(user.having(scope="work", mode="off")) == {"text": "", "layers": []}
    user.memory("PATCH", "/settings", {"saved_memory": False, "chat_history": False})
    assert context(user.having(scope="work"))["text"] == ""


def test_a_named_conversations_context_holds_still_until_a_fact_changes(user):
    named = user.having(conversation="c1")
    append(user, said("Hello"))
    first = context(named)
    append(user, reply("Hi."), said("Go on"))
    append(user, said("About tides"), reply("The moon."), to="c2")
    later = {"messages": [said("Hello"), reply("Hi."), said("Go on")]}
    assert named.memory("POST", "/context", later) == first
    user.memory("POST", "/facts", {"text": "I keep bees."})
    assert "bees" in named.memory("POST", "/context", later)["text"]


def test_messages_are_appended_in_any_portions_and_commands_are_obeyed(user):
    append(user, {"role": "system", "content": "Be brief."}, reply("Welcome."))
    answer = append(user, said("Remember that I keep bees."))
    assert kinds(answer) == ["saved"] and "Saved" in answer["text"]
    append(user, reply("Noted."), said("Go on"), reply("Done."), said("Go on"), reply("Done."))
    assert transcripts(user) == [["Welcome.", "Remember that I keep bees.", "Noted.", *["Go on", "Done."] * 2]]
    assert fact_texts(user) == ["I keep bees."]


def test_a_message_with_an_id_is_taken_once(user):
    store(user, id="c1", messages=[said("Hello", "m0")])
    first = [said("Hello", "m0"), said("Remember that I keep bees.", "m1"), reply("Noted.", "m2")]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: append(user, *first), range(4)))
    assert sorted((each["taken"], each["repeated"]) for each in answers) == [(0, 3), (0, 3), (0, 3), (2, 1)]
    append(user, *first, said("And wasps?", "m3"))
    assert [each["id"] for each in user.memory("GET", "/conversations/c1")["messages"]] == ["m0", "m1", "m2", "m3"]


def test_messages_that_are_sent_again_do_not_undo_a_deletion(user):
    messages = [said("Remember that I keep bees.", "m1"), reply("Noted.", "m2")]
    append(user, *messages)
    user.memory("DELETE", "/conversations/c1")
    append(user, *messages)
    assert (fact_texts(user), transcripts(user)) == ([], [])
    user.memory("DELETE")
    assert append(user, *messages)["taken"] == 2


@pytest.mark.parametrize("chat_history", [True, False])
@pytest.mark.parametrize(("question", "left"), [("Shall I delete everything about Mateo?", 0), ("Anything else?", 1)])
def test_a_yes_carries_out_an_offer_only_if_the_reply_asked_about_it(user, chat_history, question, left):
    user.memory("PATCH", "/settings", {"chat_history": chat_history})
    user.memory("POST", "/facts", {"text": "My son Mateo plays chess."})
    assert kinds(append(user, said("Forget everything about Mateo."))) == ["offer_to_forget"]
    append(user, reply(question))
    assert kinds(append(user, said("Yes"))) == ["unconfirmed" if left else "forgotten"]
    assert len(fact_texts(user)) == left


@pytest.mark.parametrize("earlier", [[], [said("Hello"), reply("Hi.")]])
def test_the_reply_to_a_deletion_does_not_store_the_fact_again(user, earlier):
    user.memory("POST", "/facts", {"text": "My cat is called Juniper."})
    assert kinds(append(user, *earlier, said("Forget that my cat is called Juniper."))) == ["forgotten"]
    append(user, reply("I have forgotten that your cat is called Juniper."))
    assert "Juniper" not in str(user.memory("GET", "/export"))


def test_secrets_are_masked_with_the_messages_around_them(user):
    append(user, said("I cannot sign in."), reply("What is your password?"))
    append(user, said("xK9!vTq2mz", "m1"))
    append(user, said("My password is Zr7$kLp09w", "m2"))
    append(user, said("My password is Zr7$kLp09w", "m2"), reply("Zr7$kLp09w is a good one.", "m3"))
    held = str(user.memory("GET", "/export"))
    assert "is a good one" in held and "xK9!vTq2mz" not in held and "Zr7$kLp09w" not in held


def test_a_scope_a_read_only_mode_and_role_play_hold_as_in_chat(user):
    remember = said("Remember that I keep bees.", "m1")
    assert kinds(append(user.having(mode="read"), remember)) == ["refused"] and transcripts(user) == []
    append(user.having(scope="work"), remember)
    assert (fact_texts(user), fact_texts(user.having(scope="work"))) == ([], ["I keep bees."])
    append(user, said("Let's role-play. You are a dragon."), reply("Roar."))
    assert kinds(append(user, remember)) == ["refused"]


def test_facts_are_found_best_first(user):
    for text in ("I play chess.", "I live in Porto.", "My son Mateo plays chess."):
        user.memory("POST", "/facts", {"text": text})
    user.having(scope="work").memory("POST", "/facts", {"text": "Mateo runs our chess club."})
    found = user.memory("GET", "/facts?query=Does Mateo like chess")["data"]
    assert [fact["text"] for fact in found] == ["My son Mateo plays chess.", "I play chess."]


def test_an_app_finds_its_own_users_by_id_name_or_email(keyed, user, upstream):
    key = keyed.key(app=user.name)
    for name in ("ann", "bob", "joanna"):
        member = keyed.product.user(name, key=key)
        member.extra.update({"X-OpenWebUI-User-Name": f"Mx {name}son", "X-OpenWebUI-User-Email": f"{name}@x.test"})
        member.chat("Hello")
    user.memory("POST", "/facts", {"text": "I ski."})

    def names(asker, query):
        return sorted(each["user"] for each in asker.memory("GET", f"/users?query={query}")["data"])

    assert names(member, "") == ["ann", "bob", "joanna"] and names(member, "ANN") == ["ann", "joanna"]
    assert names(member, "bobson") == names(member, "bob@x") == ["bob"]
    assert names(user, user.name) == [user.name] and names(member, user.name) == []
    first = member.memory("GET", "/users?limit=2")
    rest = member.memory("GET", f"/users?after={first['data'][-1]['id']}")
    assert (first["total"], rest["total"], first["has_more"]) == (3, 3, True)
    assert first["data"] + rest["data"] == member.memory("GET", "/users")["data"]


@pytest.mark.parametrize(
    "path",
    ["facts", "facts/x/retire", "sync", "forget", "search", "conversations", "conversations/c/messages", "context"],
)
def test_an_unknown_field_is_named(user, path):
    response = user.request("POST", f"/v1/memory/{path}", {"user": user.name, "txet": "I ski."})
    assert (response.status_code, response.json()["error"]["message"]) == (400, "body.txet: no such field")
