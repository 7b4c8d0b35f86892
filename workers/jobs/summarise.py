"""A conversation's title and snippets, brought up to date."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.records import Conversation, Message, Summary, Switches
from workers.jobs.edits import Survivors
from workers.jobs.reading import ReadMessage
from workers.summaries.excerpts import Excerpt, excerpts
from workers.summaries.summary import screen_title, summarise


def updated_summary(
    conversation: Conversation,
    read: Sequence[ReadMessage],
    switches: Switches,
    survivors: Survivors | None,
    analyzer: Analyzer,
) -> Summary:
    """`read` may begin before the first turn that the summary lacks. Blocks."""
    previous = conversation.summary or Summary("")
    progress = conversation.progress
    first = progress.summarised
    if progress.analysed < progress.summarised and not conversation.archived and not previous.by_model:
        # It was made without the analyzer. A long conversation comes in slices, and only the first starts afresh.
        first = progress.analysed
        previous = previous if first else Summary("")
    if survivors:
        previous = _without_edited(previous, survivors)
    if title := _given_title(conversation, previous, switches, analyzer):
        previous = replace(previous, title=title, by_model=False)

    unread = [each for each in read if each.position >= first]
    read_again = {each.message.id for each in unread}
    kept = tuple(each for each in previous.snippets if each.message_id not in read_again)
    said = [pair for each in unread for pair in _excerpts(each, switches, analyzer)]
    if not said and kept == previous.snippets:
        return previous
    return summarise(replace(previous, snippets=kept), said)


def _without_edited(summary: Summary, survivors: Survivors) -> Summary:
    kept = tuple(each for each in summary.snippets if survivors.hold(each.message_id, each.said_at))
    if kept == summary.snippets:
        return summary
    # A model's title may speak of what was edited away.
    title = summary.title if any(summary.title in each.text for each in kept) else ""
    return replace(summary, title=title, snippets=kept, by_model=False)


def _given_title(conversation: Conversation, previous: Summary, switches: Switches, analyzer: Analyzer) -> str:
    """The title that came with the conversation, if it may be shown."""
    title = screen_title(conversation.title or "", allow_sensitive=switches.allow_sensitive)
    if not title or title == previous.title or switches.allow_sensitive:
        return title
    return "" if analyzer.read(title).is_sensitive else title


def _excerpts(read: ReadMessage, switches: Switches, analyzer: Analyzer) -> list[tuple[Message, Excerpt]]:
    if read.in_role:
        return []
    found = excerpts(
        read.message.text,
        read.analysis,
        analyzer,
        allow_sensitive=switches.allow_sensitive,
        # While saved memory is on, a turn that teaches nothing is a client's role play.
        requests_only=switches.saved_memory and not read.turn.teaches,
    )
    return [(read.message, each) for each in found]
