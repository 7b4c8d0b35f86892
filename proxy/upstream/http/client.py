"""Makes connections, and keeps them for the next request to the same server."""

import asyncio
import math
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from aiohappyeyeballs import AddrInfoType, start_connection

from proxy.upstream.http.address import Address, Peer
from proxy.upstream.http.connection import Connection
from proxy.upstream.http.response import Response

# A connection that the server had closed while it was idle fails at once. A later failure may have been billed.
_STALE_WITHIN = 1.0
_NAME_SECONDS = 10.0
_NEXT_ADDRESS_AFTER = 0.25


class NoConnection(Exception):
    """Nothing was sent. `__cause__` tells why."""


class NoTunnel(OSError):
    def __init__(self, status: int) -> None:
        self.status = status


class Client:
    def __init__(self, connect_seconds: float, silence_seconds: float) -> None:
        self._connect_seconds, self._silence_seconds = connect_seconds, silence_seconds
        self._open: set[Connection] = set()
        self._idle: defaultdict[str, dict[Connection, None]] = defaultdict(dict)
        self._names: dict[tuple[str, int], tuple[float, asyncio.Task[Sequence[AddrInfoType]]]] = {}
        self._context: asyncio.Task[ssl.SSLContext] | None = None

    def close(self) -> None:
        for connection in list(self._open):
            connection.abort()

    async def ask(
        self, method: str, address: Address, headers: Mapping[str, str], body: bytes
    ) -> tuple[Connection, Response]:
        """Returns once the head of the response is known. Raises NoConnection, and what a `Connection` does."""
        request, idle = address.request(method, headers, body), self._idle[address.origin]
        if idle:
            # The one that was used last, so that a burst's spare connections run out.
            connection, response, began = idle.popitem()[0], Response(method), time.monotonic()
            try:
                await connection.ask(request, response)
            except ConnectionError:
                if response.received or time.monotonic() - began > _STALE_WITHIN:
                    raise
            else:
                return connection, response
        try:
            async with asyncio.timeout(self._connect_seconds):
                connection = await self._connect(address)
        except OSError as error:
            raise NoConnection from error
        await connection.ask(request, response := Response(method))
        return connection, response

    async def _connect(self, address: Address) -> Connection:
        first, idle = address.proxy or address.server, self._idle[address.origin]
        context = await self._tls() if first.tls else None
        connected = await start_connection(await self._resolve(first), happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
        make = partial(Connection, self._silence_seconds, idle.setdefault, partial(self._forget, idle))
        _, connection = await asyncio.get_running_loop().create_connection(
            make, sock=connected, ssl=context, server_hostname=first.host.rstrip(".") if context else None
        )
        self._open.add(connection)
        if address.proxy and address.server.tls:
            try:
                await self._tunnel(connection, address)
            except BaseException:
                connection.abort()
                raise
        return connection

    async def _tunnel(self, connection: Connection, address: Address) -> None:
        context = await self._tls()
        await connection.ask(address.tunnel_request(), response := Response("CONNECT"))
        if response.status >= 300:
            raise NoTunnel(response.status)
        await connection.secure(context, address.server.host.rstrip("."))

    def _forget(self, idle: dict[Connection, None], connection: Connection) -> None:
        self._open.discard(connection)
        idle.pop(connection, None)

    async def _resolve(self, peer: Peer) -> Sequence[AddrInfoType]:
        """A burst of new connections shares one look-up."""
        at, task = self._names.get((peer.host, peer.port), (-math.inf, None))
        if task is None or (task.done() and (task.exception() or time.monotonic() - at > _NAME_SECONDS)):
            look_up = asyncio.get_running_loop().getaddrinfo(peer.host, peer.port, type=socket.SOCK_STREAM)
            task = asyncio.ensure_future(look_up)
            self._names[peer.host, peer.port] = time.monotonic(), task
        return await asyncio.shield(task)

    async def _tls(self) -> ssl.SSLContext:
        """Reading the system's certificates takes too long for the event loop."""
        self._context = self._context or asyncio.create_task(asyncio.to_thread(ssl.create_default_context))
        return await asyncio.shield(self._context)
