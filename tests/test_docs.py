"""The manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_manual_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_every_page_that_the_source_names_exists():
    files = [ROOT / "compose.yaml"]
    for folder in ("proxy", "prompt_layers", "workers", "benchmarks", "templates"):
        files += [file for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".toml", ".html")]
    named = {link for file in files for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert named
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []
