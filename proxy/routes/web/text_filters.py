"""Template filters for stored messages."""

from prompt_layers.language.words import shorten
from proxy.routes.web import markdown, matches

_SNIPPET_CHARS = 300
_LEAD_CHARS = 90
_PARSED_CHARS = 1_500
"""On each side of the match. Markdown's signs and a link's address take room too."""


def snippet(text: str, offset: int) -> str:
    """The words around an offset, without Markdown's signs."""
    offset = matches.landing(text, offset)
    start = max(offset - _PARSED_CHARS, 0)
    source = text[start:offset] + markdown.ANCHOR + text[offset : offset + _PARSED_CHARS]
    plain = markdown.to_text(source)
    # The match may be in a link's address, which only the source shows.
    before, _, after = (plain if markdown.ANCHOR in plain else " ".join(source.split())).partition(markdown.ANCHOR)
    if len(before) > _LEAD_CHARS:
        lead = before[-_LEAD_CHARS:]
        before = "…" + (lead.partition(" ")[2] or lead)
    return shorten(before + after, _SNIPPET_CHARS)


def _opening(text: str, limit: int) -> str:
    return shorten(markdown.to_text(text[: limit + _PARSED_CHARS]), limit)


FILTERS = {
    "marked": matches.marked,
    "snippet": snippet,
    "opening": _opening,
    "markdown": markdown.to_html,
    "as_stored": markdown.to_plain_html,
}
