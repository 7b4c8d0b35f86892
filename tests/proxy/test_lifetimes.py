"""A request's text leaves RAM when it is no longer needed, without more traffic or the garbage collector."""

import asyncio
import gc
import time
import weakref
from dataclasses import replace
from unittest.mock import Mock

import pytest

from prompt_layers.store.responses import Link
from proxy.chat.rounds import Rounds
from proxy.response_chains import Chains, _Recent
from proxy.upstream.reply import UpstreamError
from proxy.wire.client_connection import ClientConnection
from proxy.wire.formats import COMPLETIONS


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


async def test_a_watched_request_is_freed_at_its_end(no_collector):
    watched = asyncio.Event()

    async def receive():
        watched.set()
        await asyncio.Event().wait()

    client = ClientConnection(receive, None, [])
    async with client.until_disconnect():
        await watched.wait()
    alive = weakref.ref(client)
    del client
    for _ in range(3):  # the watcher ends
        await asyncio.sleep(0)
    assert alive() is None


async def test_a_request_that_the_upstream_refused_is_freed_at_its_end(no_collector):
    async def refuse(*_):
        raise UpstreamError.of(429, "busy", "Slow down.")

    services, memory = Mock(), Mock()
    services.upstreams.send, memory.tools.names = refuse, ()
    rounds = Rounds(services, Mock(wire_format=COMPLETIONS, body={}), memory, ClientConnection(None, None, []))
    await rounds.run()
    assert rounds.last_bytes()[0] == 429
    alive = weakref.ref(rounds)
    del rounds
    assert alive() is None


async def test_a_quiet_proxy_drops_a_chain_when_its_time_is_up(context, caller):
    chains = Chains(replace(context, clock=time.time), seconds=0.2)
    chains._keep(caller.owner, "resp_1", _Recent(Link(None, "", "small"), time.time(), b"[]"))
    assert chains._recent
    async with asyncio.timeout(30):
        while chains._recent:
            await asyncio.sleep(0.02)
