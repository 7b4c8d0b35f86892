"""Tables of phrases, one a line."""

from pathlib import Path


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").splitlines() if line and not line.startswith("#")]


def table(path: Path) -> list[tuple[str, list[str]]]:
    """Of lines that read `text => one | another`, where a lone "-" stands for none."""
    rows = [line.rpartition(" => ") for line in lines(path)]
    return [(text.replace("\\n", "\n"), [] if outcome == "-" else outcome.split(" | ")) for text, _, outcome in rows]
