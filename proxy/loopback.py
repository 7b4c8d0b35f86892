"""Telling this machine's addresses from all others."""

import ipaddress


def is_loopback(host: str | None) -> bool:
    if host in ("localhost", "127.0.0.1"):
        return True
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
