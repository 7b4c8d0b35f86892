"""Where a URL leads, through which proxy, and how a request to it begins."""

import urllib.request
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from yarl import URL

from prompt_layers.errors import BadConfig
from proxy.loopback import is_loopback


@dataclass(frozen=True, slots=True)
class Peer:
    host: str
    port: int
    tls: bool
    login: str = field(repr=False)
    """The value of an Authorization header, if its URL names a user."""

    @classmethod
    def of(cls, url: URL) -> "Peer":
        pair = f"{url.user or ''}:{url.password or ''}"
        login = f"Basic {b64encode(pair.encode()).decode()}" if url.user or url.password else ""
        return cls(url.raw_host or "", url.port or 0, url.scheme == "https", login)


@dataclass(frozen=True, slots=True)
class Address:
    origin: str
    server: Peer
    proxy: Peer | None
    opening: str = field(repr=False)
    """What follows the method in each request, up to the caller's headers."""

    def request(self, method: str, headers: Mapping[str, str], body: bytes) -> bytes:
        """Headers are in Latin-1, as servers read them, so a client's go on as the bytes that came."""
        lines = "\r\n".join(["", *map(": ".join, headers.items())])
        if not lines.count("\r") == lines.count("\n") == len(headers):
            raise BadConfig(f"A header for the upstream at {self.origin} holds a line break. Check its key.")
        length = f"\r\nContent-Length: {len(body)}" if body or method not in ("GET", "HEAD") else ""
        return f"{method} {self.opening}{lines}{length}\r\n\r\n".encode("latin-1", "replace") + body

    def tunnel_request(self) -> bytes:
        host, port = self.server.host, self.server.port
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return "\r\n".join([f"CONNECT {place} HTTP/1.1", f"Host: {place}", *_proxy_login(self.proxy), "\r\n"]).encode()


@lru_cache(maxsize=256)
def address_of(url: str) -> Address:
    target = URL(url)
    server, proxy, origin = Peer.of(target), _proxy_for(target), str(target.origin())
    # A proxy reads a plain request itself. One under TLS goes through a tunnel, and the proxy's login must stay out.
    relay = None if server.tls else proxy
    lines = [f"{origin if relay else ''}{target.raw_path_qs} HTTP/1.1", f"Host: {target.host_port_subcomponent}"]
    lines += [f"Authorization: {server.login}"] if server.login else []
    return Address(origin, server, proxy, "\r\n".join([*lines, *_proxy_login(relay)]))


def _proxy_for(target: URL) -> Peer | None:
    """The one that HTTPS_PROXY and its kin name."""
    host = target.host or ""
    if is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    if not (named := urllib.request.getproxies().get(target.scheme)):
        return None
    try:
        proxy = URL(named if "://" in named else f"http://{named}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise BadConfig(f"{target.scheme.upper()}_PROXY must be an http:// or https:// URL.")
    return Peer.of(proxy)


def _proxy_login(proxy: Peer | None) -> list[str]:
    return [f"Proxy-Authorization: {proxy.login}"] if proxy and proxy.login else []
