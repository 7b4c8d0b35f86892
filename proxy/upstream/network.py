"""The way out of a corporate network: the environment's proxies, and the system's trust store."""

import ipaddress
import os
import ssl
import sys
import urllib.request
from functools import lru_cache
from urllib.parse import urlsplit

import truststore

from prompt_layers.errors import BadConfig
from proxy.loopback import is_loopback

_USUAL_PORTS = {"http": 80, "https": 443}


def tls_context() -> ssl.SSLContext:
    """On macOS the system's authorities are in the keychain, which OpenSSL does not read."""
    if sys.platform == "darwin" and not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return ssl.create_default_context()


@lru_cache(maxsize=256)
def proxy_for(scheme: str, host: str, port: int | None = None) -> str | None:
    """aiohttp's `trust_env` would look it up in a thread each time, send .netrc logins, and miss ports and ranges."""
    proxies = urllib.request.getproxies()
    variable = scheme if proxies.get(scheme) else "all"
    proxy = proxies.get(variable)
    if not proxy or _bypasses(scheme, host, port):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise BadConfig(f"{variable.upper()}_PROXY must be an http:// or https:// URL.")
    return proxy


def exempt_provider_hosts() -> None:
    """LiteLLM reads only plain hosts in NO_PROXY, so those of its base URLs that bypass the proxy are added by name."""
    proxies = urllib.request.getproxies_environment()
    if not proxies or proxies.get("no") == "*":
        return
    exempt = [proxies.get("no", "")]
    for name, value in os.environ.items():
        if name.endswith(("_API_BASE", "_ENDPOINT")):
            try:
                url = urlsplit(value)
                if url.hostname and _bypasses(url.scheme, url.hostname, url.port):
                    exempt.append(url.hostname)
            except ValueError:
                continue
    os.environ["no_proxy"] = ",".join(filter(None, exempt))


def _bypasses(scheme: str, host: str, port: int | None) -> bool:
    if is_loopback(host) or urllib.request.proxy_bypass(host):
        return True
    entries = urllib.request.getproxies().get("no", "").lower().split(",")
    return any(_covers(entry.strip(), scheme, host, port or _USUAL_PORTS.get(scheme)) for entry in entries)


def _covers(entry: str, scheme: str, host: str, port: int | None) -> bool:
    """An entry of NO_PROXY is `*`, a range of addresses, or a domain or address with an optional scheme and port."""
    if entry == "*":
        return True
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        pass
    try:
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        if named.scheme not in ("", "all", scheme) or named.port not in (None, port):
            return False
    except ValueError:
        return False
    domain = (named.hostname or "").lstrip("*.")
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))
