"""Clients that take too much, or too long, and the others who must not notice."""

import contextlib
import socket

import pytest

from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.records import Conversation, Message, Turn
from prompt_layers.store.keys import conversation_ref
from tests.faults.conftest import ADMIN
from tests.faults.traffic import Traffic, status
from tests.support.chat import Person
from tests.support.chatting import transcripts
from tests.support.servers import redis_server


def test_clients_that_stop_in_mid_request_hold_up_nobody(product, user):
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN}\r\nContent-Length: 900000\r\n"
    paths = ("/v1/chat/completions", "/v1/responses", "/v1/memory/conversations", "/debug/prompt")
    with contextlib.ExitStack() as stack:
        for number in range(200):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", product.port)))
            client.sendall(f"POST {paths[number % 4]} {head}".encode() + (b'\r\n{"a' if number % 5 else b""))
        assert status(user) == "on" and user.memory("GET", "/facts")["data"]
    assert status(user) == "on"


def test_a_long_history_that_the_store_lacks_is_added_whole_while_others_talk(product, user):
    history = [f"Line {number}" for number in range(3_001)]
    with Traffic([product], ADMIN, users=2):
        assert status(user, *history) == "on"
    assert transcripts(user) == [[*history, "Noted."]]
    user.memory("DELETE")


@pytest.mark.parametrize("piece", [" ", "4242 ", "password: ", "<think>"])
def test_a_huge_message_has_memory_and_costs_others_none_of_theirs(product, user, piece):
    with Traffic([product], ADMIN, users=2) as traffic:
        assert status(user, "Look: " + piece * (4_000_000 // len(piece)) + ".") == "on"
        traffic.wait_until("on")
    assert {each for talker in traffic.talkers for each in talker.statuses} == {"on"}
    [[said, reply]] = transcripts(user)
    assert said.startswith("Look:") and len(said) < 1_000_000 and reply == "Noted."
    user.memory("DELETE")


async def test_looking_among_long_repetitive_conversations_does_not_hold_redis(make_context, caller, tmp_path):
    """Each "go on" of the request stands 2,000 times in each conversation, and none fits."""
    with redis_server(tmp_path) as server:
        person = Person(await make_context(redis_url=server.url), caller)
        marker, turns = (
            Fingerprinter(person.context.store.secret),
            [Turn((Message("m", "user", "go on", 1.0),))] * 2_001,
        )
        marks = marker.mark_of(marker.hash("go on"), ["Done."]) * 2_000 + marker.mark_of(marker.hash("Bye"), ())
        change = person.store.change(await person.store.account())
        for name in "abcd":
            change.splice(Conversation(conversation_ref("", name), name, "", 1.0, 1.0), 0, turns, marks)
        await change.commit()

        server.client.config_resetstat()
        history = [text for number in range(50) for text in ("go on", "Done.", f"Step {number}", "Fine.")]
        turn = await person.open(*history, "And now?")
        assert turn.conversation_id not in "abcd"
        assert server.client.info("commandstats")["cmdstat_hget"]["calls"] < 100
