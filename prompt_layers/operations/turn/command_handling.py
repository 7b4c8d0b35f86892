"""Finds what the user's latest message asks of memory, a command or a yes to an offer, and has it carried out."""

import asyncio
from collections.abc import Sequence

from prompt_layers.language import answers, intent, masking, team_commands
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS
from prompt_layers.operations.turn import commands, offers
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.operations.turn.conversation_matching import ConversationMatch
from prompt_layers.operations.turn.turn_input import TurnInput
from prompt_layers.records import Origin


async def handle_commands(
    given: TurnInput, match: ConversationMatch, said: str, message_id: str
) -> tuple[Sequence[intent.Command], list[Notice]]:
    """Returns the message's commands, and the notices that tell the model what was done."""
    request = given.request
    found = await asyncio.to_thread(_detect, said) if len(said) > THREAD_CHARS else _detect(said)
    notices: list[Notice] = []
    if request.mode == "on" and answers.may_be_yes(said):
        ref = match.conversation.ref
        notices = await offers.settle(
            given.context, given.caller, given.fingerprinter, request, ref, said, dry_run=given.preview
        )
    if not found or any(notice.kind != "unconfirmed" for notice in notices):
        return (), notices  # "Yes, forget Tom" is no second request

    if request.mode != "on":
        notices += [commands.decline(each, "Memory is read-only in this chat.") for each in found]
    elif not request.teaches:
        notices += [commands.decline(each, "Memory is not changed in a role play.") for each in found]
    else:
        notices += await commands.apply_all(
            given.context,
            given.caller,
            found,
            Origin(match.conversation.id, message_id),
            request.client.timezone,
            opens_chat=match.turn_count == 1,
            dry_run=given.preview,
        )
    return found, notices


def _detect(said: str) -> Sequence[intent.Command]:
    """Most messages hold no command, and so need no masking here."""
    return team_commands.detect(masking.mask(said)) if team_commands.detect(said) else ()
