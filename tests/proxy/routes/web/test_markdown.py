"""Stored messages as HTML, and the place of a match in them."""

from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_layers.language.keywords import content_terms
from prompt_layers.records import Message
from proxy.routes.web import matches
from proxy.routes.web.conversations import pages_of, shown_hits
from proxy.routes.web.markdown import to_html
from proxy.routes.web.text_filters import snippet

TAGS = {"p", "br", "hr", "h3", "ul", "ol", "li", "em", "strong", "s", "a", "mark", "span", "blockquote", "div"}
TAGS |= {"pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
ATTRIBUTES = {"class", "dir", "tabindex", "start", "href", "title", "target", "rel", "id"}
PIECES = [
    *("<img src=x>", "<script>", "![rose](https://a.example/b.png)", "[rose](javascript:x)", "[a](/export)", "&lt;"),
    *('[a](https://a.example/rose "t")', "<https://a.example/rose>", "```python\n", '```"><i>\n', "`", "**", "> "),
    *("\n", "\n\n", "1. ", "# ", "|a|b|\n|:-|-:|\n", "rose", " ", '"', "[removed]", "\ufdd0", "    ", "玫瑰"),
]


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.integers(0, 120))
def test_any_text_gives_only_harmless_elements_and_one_place_to_land(text, offset):
    found = Elements(to_html(text, content_terms("rose"), matches.landing(text, offset))).found
    for tag, attributes in found:
        assert tag in TAGS and attributes.keys() <= ATTRIBUTES
        assert attributes.get("href", "https://").startswith("https://")
    assert [attributes["id"] for _, attributes in found if "id" in attributes] == ["match"]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("Roses like sun.\n\nA **hardy rose** is Hansa.", "hardy roses", '<strong><span id="match"></span><mark>hardy'),
        ("```python\nx = 1\nprint(hansa)\n```", "hansa", '<span id="match"></span><mark>hansa</mark>'),
        ("1. Plant it\n2. Water it", "unrelated", '<li><span id="match"></span>Plant it</li>'),
        ("我喜欢玫瑰花", "玫瑰", '<span id="match"></span><mark>玫瑰</mark>'),
        ("See [this](https://a.example/hansa).", "hansa", '<a href="https://a.example/hansa"'),
    ],
)
def test_the_place_to_land_is_the_best_match_and_leaves_the_markdown_whole(text, query, expected):
    terms = content_terms(query)
    assert expected in to_html(text, terms, matches.landing(text, matches.best_offset(text, terms, 0)))


def test_a_match_by_meaning_alone_is_shown_at_the_passage_that_the_search_chose():
    text = "Bread needs flour. " * 40 + "\n\n" + "A **Hansa** survives frost. " * 25
    shown = snippet(text, matches.best_offset(text, content_terms("hardy roses"), 1))
    assert "A Hansa survives frost." in shown and shown.count("Bread") < 6


def test_hits_with_every_word_come_before_those_that_are_only_related():
    def finding(text):
        return SimpleNamespace(hit=SimpleNamespace(text=text), line=SimpleNamespace(number=0))

    found = map(finding, ["Teva is good.", "Sandals wear out.", "Chaco makes sandals."])
    shown = shown_hits(list(found), content_terms("Chaco sandals"))
    assert [(each.hit.text[:4], each.terms_held) for each in shown] == [("Chac", 2), ("Teva", 0), ("Sand", 1)]


def test_a_link_definition_stays_visible():
    assert "https://a.example" in to_html("[1]: https://a.example")


def test_a_transcript_of_long_messages_has_more_pages():
    def lengths(*sizes):
        return [len(page) for page in pages_of([Message("", "user", "x" * size, 0) for size in sizes])]

    assert (lengths(), lengths(*[10] * 450), lengths(*[90_000] * 5)) == ([0], [200, 200, 50], [2, 2, 1])
