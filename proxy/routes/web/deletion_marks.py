"""Short hashes of what a deletion takes. A preview's form holds them, so that nothing goes that it did not show."""

from prompt_layers.operations.forgetting.deletion import Report
from prompt_layers.store.keys import digest


def marks_of(report: Report) -> set[str]:
    """One for each fact and message. Insights and summaries have none, since workers keep remaking them."""
    marks = {digest(8, fact.id, fact.text) for fact in report.facts}
    marks |= {digest(8, each.conversation.ref, each.message.id, each.message.text) for each in report.passages}
    in_other_scopes = report.fact_count - len(report.facts) + report.message_count - len(report.passages)
    if in_other_scopes:
        marks.add(f"others-{in_other_scopes}")
    return marks
