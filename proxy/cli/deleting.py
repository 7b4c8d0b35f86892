"""The way of a command that deletes: a person at a terminal first sees what will go."""

import sys
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from proxy.cli.options import with_context
from proxy.cli.output import count, note, print_json, say

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext
    from prompt_layers.operations.forgetting.deletion import Report

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")]


def delete(
    remove: Callable[["MemoryContext", bool], Awaitable["Report"]], *, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """`remove` takes the core, and whether it is a dry run."""
    from proxy import views

    if not (dry_run or yes) and sys.stdin.isatty():
        planned = with_context(lambda context: remove(context, True))
        if not planned.empty:
            for line in _lines("This will delete", planned):
                note(line)
            typer.confirm("It cannot be undone. Go on?", abort=True, err=True)
    report = with_context(lambda context: remove(context, dry_run))
    if as_json:
        print_json(views.Deletion.of(report, time.time(), dry_run=dry_run).model_dump(mode="json"))
    else:
        say("\n".join(_lines("This would delete" if dry_run else "Deleted", report)))


def _lines(opening: str, report: "Report") -> list[str]:
    numbers = {
        "fact": report.fact_count,
        "insight": report.insight_count,
        "conversation": report.conversation_count,
        "message": report.message_count,
    }
    counts = ", ".join(count(number, thing) for thing, number in numbers.items() if number)
    texts = [each.text for each in report.facts] + [each.text for each in report.insights]
    lines = [f"{opening} {counts or 'nothing'}.", *(f"- {' '.join(text.split())}" for text in texts)]
    if report.mentions:
        lines.append(
            f"Left, as only mentioning it: {count(report.mentions, 'message')}. Forget the topic to take those too."
        )
    return lines
