import asyncio
import signal

import pytest
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import NoScriptError, RedisError, ResponseError

from prompt_layers.store.line import Line


@pytest.fixture
async def line(server):
    line = Line.to(server.url)
    yield line
    line.hang_up()


async def test_concurrent_callers_share_a_connection_and_each_gets_its_own_answer(server, line):
    texts = [f"ответ {number} " * (1 + number % 5 * 3_000) for number in range(100)]
    answers = await asyncio.gather(*(line.execute_command("ECHO", text) for text in texts))
    assert answers == [text.encode() for text in texts]
    assert sum(client["cmd"] == "echo" for client in server.client.client_list()) == 1


async def test_an_error_reaches_only_its_own_caller(line):
    commands = [("EVALSHA", "0" * 40, 0), ("ECHO", 0.1), ("INCRBY", "n", "x"), ("GET", "n")]
    missing, echo, wrong, nothing = await asyncio.gather(
        *(line.execute_command(*command) for command in commands), return_exceptions=True
    )
    assert (type(missing), echo, type(wrong), nothing) == (NoScriptError, b"0.1", ResponseError, None)


async def test_a_caller_that_gives_up_leaves_the_others_their_answers_and_later_ones_a_new_connection(server, line):
    first = await line.execute_command("CLIENT", "ID")
    server.process.send_signal(signal.SIGSTOP)
    impatient, patient = (asyncio.create_task(line.execute_command("ECHO", text)) for text in ("a", "b"))
    await asyncio.sleep(0)
    impatient.cancel()
    server.process.send_signal(signal.SIGCONT)
    assert await patient == b"b"
    assert await line.execute_command("CLIENT", "ID") != first


async def test_a_lost_connection_fails_what_waits_and_repeats_nothing(server, line):
    await line.execute_command("PING")
    server.process.send_signal(signal.SIGSTOP)
    write = asyncio.create_task(line.execute_command("INCR", "n"))
    await asyncio.sleep(0)
    server.kill()
    with pytest.raises(Disconnected):
        await write
    server.start()
    assert await line.execute_command("GET", "n") is None


async def test_it_signs_in_and_selects_the_database_that_the_url_names(server):
    server.client.execute_command("ACL", "SETUSER", "ann", "on", ">p@ss", "~*", "+@all")
    line = Line.to(f"redis://ann:p%40ss@127.0.0.1:{server.port}/3")
    about = await line.execute_command("CLIENT", "INFO")
    line.hang_up()
    assert b" db=3 " in about and b" user=ann " in about
    with pytest.raises(RedisError):
        await Line.to(f"redis://ann:wrong@127.0.0.1:{server.port}").execute_command("PING")


@pytest.mark.parametrize("url", ["rediss://127.0.0.1:1", "redis://127.0.0.1:1?socket_keepalive=true"])
def test_a_url_with_tls_or_options_is_left_to_redis_py(url):
    assert Line.to(url) is None
