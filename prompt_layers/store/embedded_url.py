"""Tells the embedded store's URL from that of any other Redis."""

EMBEDDED_SUFFIX = "#embedded"
"""Redis clients ignore a URL's fragment."""


def is_embedded(url: str) -> bool:
    return url.endswith(EMBEDDED_SUFFIX)
