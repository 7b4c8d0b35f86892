"""The socket that `serve` listens on. The supervisor holds it, so requests wait while a proxy restarts."""

import errno
import socket
import time

from prompt_layers.errors import BadConfig

BACKLOG = 4096
PATIENCE_SECONDS = 1.5
"""The proxies of a killed supervisor take a moment to let go of the port."""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
    except (OSError, UnicodeError):
        raise BadConfig(f"Cannot listen on {host!r}: it is not an address or a known host name.") from None
    while True:
        try:
            return socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise BadConfig(f"Cannot listen on {host} port {port}: {error.strerror}") from None
            if time.monotonic() > deadline:
                raise BadConfig(f"Port {port} is already in use. Stop what uses it, or pass another --port.") from None
            time.sleep(0.05)


def origin(host: str, port: int) -> str:
    """Where a client on this machine finds the proxy."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
