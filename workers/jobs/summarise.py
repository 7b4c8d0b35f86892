"""A conversation's title and snippets, brought up to date."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.records import Conversation, Summary, Switches, Turn
from workers.jobs.edits import Survivors
from workers.summaries.summary import summarise


def updated_summary(
    conversation: Conversation, unread: Sequence[Turn], switches: Switches, survivors: Survivors | None
) -> Summary:
    previous = conversation.summary
    if previous and survivors:
        kept = tuple(each for each in previous.snippets if survivors.hold(each.message_id, each.said_at))
        if kept != previous.snippets:
            # A model's title may speak of what was edited away.
            previous = replace(previous, snippets=kept, by_model=False)
    if previous and previous == conversation.summary and previous.title and not unread and not conversation.title:
        return previous
    return summarise(previous, unread, given_title=conversation.title, allow_sensitive=switches.allow_sensitive)
