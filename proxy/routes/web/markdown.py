"""A stored message as HTML. Its own HTML stays text, and nothing in it makes the browser load anything."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String

from prompt_layers.facts.cuts import REMOVED
from proxy.routes.web.matches import marked

ANCHOR = "\ufdd0"
"""Stands for the place to land on while the text is parsed. Unicode keeps this code point free for such uses."""

_ANCHOR_HTML = '<span id="match"></span>'
_SAFE_LINK = re.compile(r"https?://[^/\\]|mailto:", re.I)
# A lexer is a set of regular expressions, which hold the interpreter while they run. So only the common ones run,
# and only on code of a usual size.
_LANGUAGES = frozenset(
    {"bash", "c", "c#", "c++", "cpp", "csharp", "css", "dockerfile", "go", "html", "ini", "java", "javascript", "js"}
    | {"json", "kotlin", "lua", "php", "py", "python", "r", "ruby", "rust", "sh", "shell", "sql", "swift", "toml"}
    | {"ts", "typescript", "xml", "yaml", "zsh"}
)
_COLOURED_CHARS = 8_000
_COLOURED_LINE_CHARS = 300
_COLOURS = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "literal"),
    (Keyword, "keyword"),
    (Name.Tag, "keyword"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Builtin, "name"),
)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead into this page's own addresses."""
        return _SAFE_LINK.match(url) is not None

    def normalizeLink(self, url: str) -> str:
        return super().normalizeLink(url.replace(ANCHOR, ""))


class _Renderer(RendererHTML):
    """Each method renders the token of its name. `env["terms"]` are the terms to mark."""

    def text(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        parts = [_marked_html(part, env["terms"]) for part in tokens[idx].content.split(REMOVED)]
        return '<span class="removed">removed</span>'.join(parts)

    def code_inline(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return f"<code>{_marked_html(tokens[idx].content, env['terms'])}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        token = tokens[idx]
        language = token.info.replace(ANCHOR, "").strip()
        parts = []
        for colour, text in _coloured(token.content, language.lower()):
            html = _marked_html(text, env["terms"])
            parts.append(f'<span class="{colour}">{html}</span>' if colour else html)
        label = f'<p class="language">{escape(language)}</p>' if language else ""
        return f'<div class="code">{label}<pre tabindex="0"><code>{"".join(parts)}</code></pre></div>\n'

    code_block = fence

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return _link_to(str(tokens[idx].attrs["href"]))

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        token = tokens[idx]
        description = _marked_html(token.content, env["terms"])
        label = f'<span class="picture">Image{": " if description else ""}{description}</span>'
        if token.level:
            return label  # It may stand in a link, and links do not nest.
        return f"{_link_to(str(token.attrs['src']))}{label}</a>"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """The page's own headings rank above any of a message."""
        return '<h3 dir="auto">'

    def heading_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</h3>\n"

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return '<div class="table" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>\n"

    def td_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """The content policy allows no inline style."""
        token = tokens[idx]
        alignment = str(token.attrs.get("style", "")).removeprefix("text-align:")
        return f'<{token.tag} class="{alignment}">' if alignment else f"<{token.tag}>"

    th_open = td_open


# A link definition would vanish from the transcript, so it stays text. The time that a run of brackets takes grows
# with the nesting that is allowed.
_PARSER = _Parser("js-default", {"breaks": True, "maxNesting": 24}, renderer_cls=_Renderer).disable("reference")


def to_html(text: str, terms: frozenset[str] = frozenset(), land_at: int | None = None) -> Markup:
    """With `terms` marked, and the element `#match` at the offset `land_at`."""
    html = _PARSER.render(_anchored(text, land_at), {"terms": terms})
    if land_at is not None and ANCHOR not in html:
        # The place is not part of the visible text.
        html = ANCHOR + _PARSER.render(_anchored(text, None), {"terms": terms})
    return Markup(html.replace(ANCHOR, _ANCHOR_HTML, 1))


def to_plain_html(text: str, terms: frozenset[str] = frozenset(), land_at: int | None = None) -> Markup:
    """Like `to_html`, but exactly as it is stored."""
    return Markup(_marked_html(_anchored(text, land_at), terms).replace(ANCHOR, _ANCHOR_HTML, 1))


def to_text(text: str) -> str:
    """On one line, without Markdown's signs."""
    parts = []
    for block in _PARSER.parse(text):
        for token in block.children or [block]:
            parts.append(" " if token.type in ("softbreak", "hardbreak") else token.content)
        parts.append(" ")
    return " ".join("".join(parts).split())


def _anchored(text: str, offset: int | None) -> str:
    text = text.replace(ANCHOR, "\ufffd")
    return text if offset is None else text[:offset] + ANCHOR + text[offset:]


def _link_to(url: str) -> str:
    """Its title is its address, since its words may claim another."""
    return f'<a href="{escape(url)}" title="{escape(url)}" target="_blank" rel="noopener noreferrer nofollow">'


def _marked_html(text: str, terms: frozenset[str]) -> str:
    return "".join(f"<mark>{escape(piece)}</mark>" if found else escape(piece) for piece, found in marked(text, terms))


def _coloured(code: str, language: str) -> Iterator[tuple[str, str]]:
    """The code in pieces, each with its colour's name or ""."""
    is_usual = len(code) <= _COLOURED_CHARS and all(len(line) <= _COLOURED_LINE_CHARS for line in code.split("\n"))
    if language not in _LANGUAGES or not is_usual:
        yield "", code
        return
    anchor = code.find(ANCHOR)
    start = 0
    for _, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(code.replace(ANCHOR, "")):
        colour = next((name for family, name in _COLOURS if kind in family), "")
        holds_anchor = start <= anchor < start + len(text)
        yield colour, _anchored(text, anchor - start) if holds_anchor else text
        start += len(text)
